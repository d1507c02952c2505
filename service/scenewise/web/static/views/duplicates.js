// The Duplicates view: groups of copies, each led by the photo that is best kept.

import { button, byId, el } from "../base/dom.js";
import { counted, fileName } from "../base/format.js";
import { loading, notice } from "../base/notices.js";
import { following } from "../parts/following.js";
import { thumbnail } from "../parts/pictures.js";
import { removePhotos } from "../parts/removal.js";
import * as api from "../server/api.js";
import { openPhoto } from "../state/route.js";

const PAGE = 20;
const AGAIN_MILLISECONDS = 1000;
const MATCHES = { original: "The best copy", identical: "The same file", copy: "A copy", cropped: "Cropped" };
let pages = 1;
/** Raising this asks again although the collection has not changed. */
let asks = 0;

function askAgain() {
  asks += 1;
  if (!byId("duplicates").hidden) showDuplicates();
}

async function read(collection) {
  let [groups, reply] = [[], null];
  do {
    const request = api.duplicates(collection.name, { limit: PAGE, offset: groups.length });
    reply = await collection.learn(request, (all) => all.groups.flatMap(({ photos }) => photos));
    groups = [...groups, ...reply.groups];
  } while (reply.groups.length && groups.length < Math.min(reply.count, pages * PAGE));
  if (reply.pending) setTimeout(askAgain, AGAIN_MILLISECONDS);
  return { ...reply, groups };
}

function groupCard({ photos }, collection, signal) {
  const member = ({ id, match, width, height, caption_edited }) =>
    el(
      "li",
      {},
      button(
        [thumbnail(collection, id, signal), el("b", { dir: "auto" }, fileName(id))],
        () => openPhoto(id),
        {
          class: "tile",
          title: id,
        },
      ),
      el("p", { class: "muted", dir: "auto" }, id.split("/").slice(-3, -1).join("/")),
      el("p", { class: "muted" }, `${MATCHES[match]}, ${width} × ${height}`),
      caption_edited && el("p", {}, el("span", { class: "badge good" }, "Has reviewed alt text")),
      button("Remove", () => removePhotos(collection, [id]), {
        class: "quiet writes",
        "aria-label": `Remove ${id}`,
      }),
    );
  const others = photos.slice(1).map(({ id }) => id);
  return el(
    "div",
    { class: "card stack" },
    el("ul", { class: "cards" }, photos.map(member)),
    el(
      "div",
      { class: "writes" },
      button(`Keep only ${fileName(photos[0].id)}`, () => removePhotos(collection, others)),
    ),
  );
}

function draw({ groups, count, pending }, collection, signal) {
  const more = () => {
    pages += 1;
    askAgain();
  };
  return [
    pending > 0 && loading(`${counted(pending, "photo")} still to compare…`),
    !count && !pending && notice("No duplicates", "No photo here is a copy of another."),
    count > 0 && el("p", { class: "muted" }, counted(count, "group")),
    ...groups.map((group) => groupCard(group, collection, signal)),
    groups.length < count && el("div", { class: "notice" }, button("Show more", more)),
  ];
}

export const showDuplicates = following(byId("duplicates-list"), {
  read,
  stamp: ({ version }) => `${version} ${asks}`,
  draw,
  failure: "The duplicates could not be loaded",
});
