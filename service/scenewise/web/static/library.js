// This tracks the server's collections, the chosen one, and the progress of a served folder.

import * as api from "./api.js";
import { button, byId, el, fill, options } from "./dom.js";
import { counted, number } from "./format.js";
import { notice } from "./notices.js";
import { go, route } from "./route.js";
import { sleep } from "./tasks.js";

const POLL_MILLISECONDS = 3000;
const picker = byId("collection");
let collections = [];
let folder = null;

/** It emits "change" when collections or their counts change, and "caption" when a caption is edited. */
export const library = new EventTarget();

/** Returns `{name, count}`, or undefined if there is no collection. */
export function chosenCollection() {
  const named = (name) => collections.find((one) => one.name === name);
  return named(route().params.in) ?? named(folder?.collection) ?? collections[0];
}

export const hasOriginals = (collection) => folder?.collection === collection;

export const noPhotos = () =>
  notice(
    "No photos yet",
    folder
      ? "Those in the server's folder appear here as they are indexed."
      : ["Add some here, or start the server on a folder: ", el("code", {}, "scenewise serve ~/Pictures")],
    button("Add photos", () => go("add"), { class: "primary" }),
    button("Describe one photo", () => go("describe")),
  );

export async function refreshLibrary() {
  const found = await api.collections();
  if (JSON.stringify(found) === JSON.stringify(collections)) return;
  collections = found;
  fill(
    picker,
    found.map(({ name, count }) => el("option", { value: name }, `${name} (${number(count)})`)),
  );
  fill(byId("collection-names"), options(found.map(({ name }) => name)));
  picker.hidden = !found.length;
  showChoice();
  library.dispatchEvent(new Event("change"));
}

function showChoice() {
  picker.value = chosenCollection()?.name;
}

async function refreshFolder() {
  const before = folder;
  ({ folder } = await api.status());
  const banner = byId("indexing");
  banner.hidden = !folder || folder.indexed >= folder.total;
  if (!banner.hidden) {
    const [text, bar] = banner.children;
    text.textContent = `Indexing the folder: ${number(folder.indexed)} of ${counted(folder.total, "photo")}`;
    Object.assign(bar, { max: folder.total, value: folder.indexed });
  }
  if (!before || before.indexed !== folder?.indexed) await refreshLibrary();
}

async function followFolder() {
  while (folder) {
    await sleep(POLL_MILLISECONDS);
    try {
      if (!document.hidden) await refreshFolder();
    } catch (error) {
      if (error.status === 401) return; // The dialog was dismissed. Any other poll is made up for by the next.
    }
  }
}

export async function startLibrary() {
  await refreshFolder();
  picker.onchange = () => go(route().view, { in: picker.value, q: route().params.q });
  addEventListener("hashchange", showChoice);
  followFolder();
}
