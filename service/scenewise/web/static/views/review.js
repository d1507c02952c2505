// The Alt text view: captions to check, least confident first. A row stays put once it is listed.

import { button, byId, el, fill, keepingFocus } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { loading, notice, showFailure } from "../base/notices.js";
import { latestOnly, oneAtATime } from "../base/tasks.js";
import { captionEditor } from "../parts/editor.js";
import { noPhotos } from "../parts/empty.js";
import { thumbnail } from "../parts/pictures.js";
import { listing, UNREVIEWED } from "../state/feed.js";
import { change, openPhoto, route } from "../state/route.js";
import { showDetailing, startDetailing } from "./detailing.js";
import { startExport } from "./export.js";

const PAGE = 20;
const list = byId("review-list");
const notices = byId("review-notice");
const restart = latestOnly();
/** This is the list that is shown. Its `rows` and `onScreen` hold ids, and `wanted` is its length. */
let review = null;

export async function showReview(collection) {
  const all = Boolean(route().params.reviewed);
  byId("review-all").checked = all;
  byId("review-tools").hidden = !collection.count;
  if (review?.collection !== collection || review.all !== all) {
    review = { collection, all, signal: restart(), rows: new Set(), onScreen: new Set(), wanted: PAGE };
    fill(list);
    fill(notices, loading("Loading…"));
  }
  showDetailing(collection);
  followRows();
  await addRows();
}

/** Rows are read again when they are on the screen, so a long list costs no more to follow. */
const followRows = oneAtATime(async () => {
  const { collection, onScreen, signal } = review;
  const outdated = [...onScreen].filter((id) => collection.photo(id).version !== collection.version);
  // A failure shows in the page's banner, and a save is checked by the server anyway.
  await Promise.allSettled(outdated.map((id) => collection.read(id, signal)));
});

/** Lists photos until there are as many rows as are wanted. Those that arrive later join at the end. */
const addRows = oneAtATime(async () => {
  const current = review;
  const { collection, all, rows, signal } = current;
  if (rows.size >= current.wanted && current.hasMore) return;
  if (current.version !== collection.version) {
    current.version = collection.version;
    current.feed = listing(collection, {
      order: "confidence",
      filter: all ? undefined : UNREVIEWED,
      limit: 5 * PAGE,
    });
  }
  const { feed } = current;
  const unlisted = () => feed.items.filter(({ id }) => !rows.has(id) && !collection.photo(id).gone);
  try {
    while (!feed.done && rows.size + unlisted().length <= current.wanted) await feed.more(signal);
    signal.throwIfAborted();
    for (const { id } of unlisted().slice(0, current.wanted - rows.size)) addRow(current, id);
    current.hasMore = unlisted().length > 0;
    const end = endOf(current);
    if (end.textContent !== notices.textContent) fill(notices, end);
  } catch (error) {
    showFailure(notices, "The captions could not be loaded", addRows)(error);
  }
});

function endOf({ collection, rows, hasMore }) {
  const more = button("Show more", () => editNext(list.lastChild));
  if (hasMore) return el("div", { class: "notice" }, more);
  if (rows.size) return el("p", { class: "notice muted", role: "status" }, "That is the last one.");
  return collection.count ? notice("All reviewed", "Every caption here is edited or approved.") : noPhotos();
}

async function editNext(item) {
  if (!item.nextSibling) {
    review.wanted = review.rows.size + PAGE;
    await addRows();
  }
  item.nextSibling?.querySelector("textarea").focus({ preventScroll: true });
  item.nextSibling?.scrollIntoView({ block: "center" });
}

function addRow({ collection, rows, onScreen, signal: listSignal }, id) {
  const controller = new AbortController();
  const signal = AbortSignal.any([listSignal, controller.signal]);
  const open = { class: "tile", "aria-label": `Open ${fileName(id)}` };
  const item = el(
    "li",
    { class: "card" },
    button(thumbnail(collection, id, signal), () => openPhoto(id), open),
    el(
      "div",
      {},
      el("h2", { dir: "auto", title: id }, fileName(id)),
      captionEditor(collection, id, signal, () => editNext(item)),
    ),
  );
  const observer = new IntersectionObserver((entries) => {
    onScreen[entries.at(-1).isIntersecting ? "add" : "delete"](id);
    followRows();
  });
  const removeIfGone = ({ gone }) => {
    if (!gone || collection.drafts.has(id)) return;
    controller.abort();
    keepingFocus(list, () => item.remove());
    rows.delete(id);
    onScreen.delete(id);
    addRows();
  };
  observer.observe(item);
  signal.addEventListener("abort", () => observer.disconnect());
  rows.add(id);
  list.append(item);
  collection.watch(id, removeIfGone, signal);
}

export function startReview() {
  byId("review-all").onchange = ({ target }) => change({ reviewed: target.checked && "1" });
  startExport();
  startDetailing();
}
