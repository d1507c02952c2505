// The Alt text view: captions to check, least confident first.

import { button, byId, el, fill } from "./dom.js";
import { captionEditor } from "./editor.js";
import { exportCaptions } from "./export.js";
import { listing } from "./feed.js";
import { fileName } from "./format.js";
import { chosenCollection, library, noPhotos } from "./library.js";
import { loading, notice, showFailure, toast } from "./notices.js";
import { thumbnail } from "./previews.js";
import { latestOnly } from "./tasks.js";

const PAGE = 20;
const list = byId("review-list");
const notices = byId("review-notice");
const reviewed = byId("review-all");
const restart = latestOnly();
/** This text identifies the current list. Returning to the same list keeps the reviewer's place. */
let listed = null;

export function showReview() {
  const collection = chosenCollection();
  const wanted = JSON.stringify([collection, reviewed.checked]);
  if (listed === wanted) return;
  listed = wanted;
  const signal = restart();
  fill(list);
  byId("review-tools").hidden = !collection?.count;
  if (!collection?.count) return fill(notices, noPhotos());
  const filter = reviewed.checked ? undefined : JSON.stringify({ caption_edited: false });
  loadMore(listing(collection.name, { order: "confidence", filter, limit: PAGE }, signal), signal);
}

/** With `focus`, the caret goes to the first of the new rows. */
async function loadMore(feed, signal, focus = false) {
  const again = () => loadMore(feed, signal, true);
  fill(notices, loading("Loading…"));
  try {
    await feed.more();
    signal.throwIfAborted();
    const rows = feed.items.slice(list.children.length).map((photo) => row(feed, photo, signal));
    list.append(...rows);
    if (focus && rows.length) edit(rows[0]);
    if (!feed.items.length)
      fill(notices, notice("All reviewed", "Every caption here is edited or approved."));
    else if (feed.done)
      fill(notices, el("p", { class: "notice muted", role: "status" }, "That is the last one."));
    else fill(notices, el("div", { class: "notice" }, button("Show more", again)));
  } catch (error) {
    showFailure(notices, "The captions could not be loaded", again)(error);
  }
}

function edit(item) {
  item.querySelector("textarea").focus({ preventScroll: true });
  item.scrollIntoView({ block: "center" });
}

function row(feed, photo, signal) {
  const next = () => (item.nextSibling ? edit(item.nextSibling) : loadMore(feed, signal, true));
  const name = el("h2", { dir: "auto", title: photo.id }, fileName(photo.id));
  const editor = captionEditor(feed.collection, photo, signal, next);
  const item = el(
    "li",
    { class: "card" },
    thumbnail(feed.collection, photo.id, signal),
    el("div", {}, name, editor),
  );
  return item;
}

export function startReview() {
  let exporting = false;
  reviewed.onchange = showReview;
  library.addEventListener("change", () => {
    if (!byId("review").hidden && !list.children.length) showReview();
  });
  for (const control of byId("review-tools").querySelectorAll("button")) {
    control.onclick = async () => {
      if (exporting) return;
      exporting = true;
      try {
        const { name } = chosenCollection();
        toast("Exporting…");
        await exportCaptions(name, control.value);
        toast(`Exported the alt text of ${name}.`);
      } catch (error) {
        toast(`Nothing was exported. ${error.message}`);
      }
      exporting = false;
    };
  }
}
