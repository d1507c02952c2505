// The banners above a view show the server's work, and the files of its folder that are left out.

import { button, byId, el, fill } from "../base/dom.js";
import { counted, number, sentences } from "../base/format.js";
import * as api from "../server/api.js";
import { currentCollection, library, refreshLibrary } from "../state/library.js";
import { route } from "../state/route.js";
import { following } from "./following.js";

const WORK = { models: "Renewing captions and search", text: "Reading the text in pictures" };
const SKIPPED = {
  video: ["video", "videos"],
  jpeg_xl: ["JPEG XL file", "JPEG XL files"],
  other_format: ["file in another format", "files in other formats"],
  linked_folder: ["linked folder", "linked folders"],
};
const leftOut = byId("left-out");

const banner = (...children) => el("p", { class: "banner" }, ...children);

const warning = (...children) => el("p", { class: "banner warning" }, ...children);

const progress = (title, value, max, more) =>
  banner(
    sentences(`${title}: ${number(value)} of ${counted(max, "photo")}.`, more),
    el("progress", { "aria-label": title, value, max }),
  );

function workBanner({ work, done, remaining, failed, paused }) {
  const title = WORK[work] ?? "Working in the background";
  const more = sentences(
    failed && `${number(failed)} failed, and will be tried again.`,
    paused && `Paused. ${paused}`,
  );
  return progress(title, done, done + remaining, more);
}

function leftOutSummary({ unreadable, excluded, missing, skipped }) {
  const kinds = Object.entries(skipped).filter(([, count]) => count);
  const skips = kinds.map(([kind, count]) => counted(count, ...(SKIPPED[kind] ?? [kind, kind])));
  return sentences(
    unreadable && `${counted(unreadable, "file")} could not be read.`,
    skips.length && `Skipped: ${skips.join(", ")}.`,
    excluded && `${counted(excluded, "file was", "files were")} removed on purpose.`,
    missing && `${counted(missing, "original is", "originals are")} missing.`,
  );
}

function causes({ files, count }) {
  const { excluded, missing, skipped } = library.folder;
  const item = (name, cause) => el("li", {}, el("bdi", {}, name), el("span", { class: "muted" }, cause));
  return el(
    "ul",
    { class: "file-list" },
    files.map(({ path, cause }) => item(path === "." ? "The folder itself" : path, cause)),
    count > files.length && item(`${number(count - files.length)} more`, "The server's log names each."),
    Object.values(skipped).some(Boolean) &&
      item("Skipped", "scenewise does not read these formats, and does not follow links to folders."),
    excluded &&
      item("Removed on purpose", [
        "Their photos were removed. ",
        el("code", {}, "scenewise admit"),
        " lets them in again.",
      ]),
    missing && item("Missing", "Their folder or drive is away. The photos stay until it is back."),
  );
}

const showCauses = following(byId("left-out-causes"), {
  read: async ({ name }) => ({ ...(await api.unreadable(name)), summary: leftOutSummary(library.folder) }),
  stamp: () => JSON.stringify(library.folder),
  draw: causes,
  failure: "The files could not be listed",
});

export function showActivity() {
  const { failure, background } = library;
  const name = route().params.in;
  const folder = !name || library.folder?.collection === name ? library.folder : null;
  fill(
    byId("activity"),
    failure &&
      warning(`What is shown may be out of date. ${failure.message}`, button("Try again", refreshLibrary)),
    folder?.error && warning(`Indexing has stopped. ${folder.error}`),
    folder && folder.indexed < folder.total && progress("Indexing the folder", folder.indexed, folder.total),
    background.filter(({ collection }) => collection === name).map(workBanner),
  );
  const summary = folder && route().view === "search" ? leftOutSummary(folder) : "";
  leftOut.hidden = !summary;
  leftOut.firstElementChild.textContent = summary;
  if (summary && leftOut.open && currentCollection()) showCauses();
}

export function startActivity() {
  leftOut.ontoggle = showActivity;
}
