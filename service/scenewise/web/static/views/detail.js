// The photo that the address names opens in a dialog over the view.

import { button, byId, el, fill, isTyping, row, section } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { loading, notice, showFailure } from "../base/notices.js";
import { latestOnly, oneAtATime, sleep, wasAborted } from "../base/tasks.js";
import { captionEditor } from "../parts/editor.js";
import { detailsPart, namesPart, textPart } from "../parts/facts.js";
import { Figure } from "../parts/figure.js";
import { sceneLegend } from "../parts/legend.js";
import { previewImage, uprightImageOf } from "../parts/pictures.js";
import { removePhotos } from "../parts/removal.js";
import * as api from "../server/api.js";
import { currentCollection } from "../state/library.js";
import { change, closePhoto, go, route, visit } from "../state/route.js";
import { whyPart } from "./why.js";

/** A photo's explanation and original are fetched only after it has been open this long. */
const LINGER_MILLISECONDS = 250;
const dialog = byId("detail");
const stage = byId("detail-stage");
const side = byId("detail-side");
const restart = latestOnly();
const redraw = latestOnly();
/** This is `{collection, id, signal}`, and what has been read and drawn of that photo. */
let opened = null;

export function showDetail() {
  const [collection, id] = [currentCollection(), route().params.photo];
  if (!collection || !id) {
    opened = null;
    restart();
    redraw();
    return dialog.close();
  }
  if (opened?.collection !== collection || opened.id !== id) {
    opened = { collection, id, signal: restart() };
    redraw();
    byId("detail-title").textContent = fileName(id);
    fill(stage);
    fill(side, loading("Loading…"));
    if (!dialog.open) dialog.showModal();
  }
  showNeighbours();
  follow();
}

/** Returns the results that the photo is among, and its place there. A removed photo keeps its last place. */
function position() {
  const { feed } = visit();
  const has = (items) => items?.some(({ id }) => id === opened.id);
  const items = (has(feed?.summary?.closest) ? feed.summary.closest : feed?.items) ?? [];
  const index = items.findIndex(({ id }) => id === opened.id);
  if (index >= 0) opened.index = index;
  const [previous, next] = [opened.index - 1, opened.index + (index >= 0)];
  return { feed, items, hit: items[index], previous, next, hasMore: items === feed?.items && !feed.done };
}

function showNeighbours() {
  const { items, previous, next, hasMore } = position();
  byId("detail-previous").setAttribute("aria-disabled", !items[previous]);
  byId("detail-next").setAttribute("aria-disabled", !items[next] && !(hasMore && next > 0));
}

/** Reads the photo if the collection has changed, and draws it if more than its caption has. */
const follow = oneAtATime(async () => {
  const current = opened;
  if (!current) return;
  const { collection, id, signal } = current;
  try {
    const { version } = collection;
    if (current.version !== version) current.photo = await collection.read(id, signal);
    signal.throwIfAborted();
    current.version = version;
    const { feed, hit } = position();
    const query = hit && feed.summary.interpretation?.text;
    const { caption, caption_edited, model_caption, ...rest } = current.photo ?? {};
    const drawn = JSON.stringify([rest, Boolean(query)]);
    if (drawn === current.drawn) return;
    await (current.photo ? draw(current, hit, query, redraw()) : drawGone(current));
    current.drawn = drawn;
  } catch (error) {
    current.drawn = null;
    if (!signal.aborted) showFailure(side, "This photo could not be loaded", follow)(error);
  }
});

function drawGone({ collection, id, editor }) {
  redraw();
  fill(stage);
  fill(
    side,
    notice("This photo is not in the collection", "Its file has been renamed or deleted, or it was removed."),
    collection.drafts.has(id) && editor,
  );
}

async function draw(current, hit, query, signal) {
  const { collection, id, photo } = current;
  const figure = new Figure(await previewImage(collection, id, signal), photo);
  signal.throwIfAborted();
  const settled = sleep(LINGER_MILLISECONDS);
  const similar = () => go("search", { in: collection.name, like: id });
  const remove = async () => (await removePhotos(collection, [id])) && dialog.close();
  const original = el("div", { class: "original" });
  figure.setScene(photo);
  fill(stage, figure.element);
  // The editor outlasts a redraw, so that the caret stays where it is.
  current.editor ??= section("Alt text", captionEditor(collection, id, current.signal));
  fill(
    side,
    row(
      button("More like this", similar, { class: "primary" }),
      button("Remove", remove, { class: "quiet writes" }),
      boxesSwitch(),
      original,
    ),
    query && whyPart({ collection, photo, figure, hit, query, settled, signal }),
    current.editor,
    namesPart(photo),
    textPart(photo),
    detailsPart(photo),
    sceneLegend(figure, photo),
  );
  if (photo.file) settled.then(() => showOriginal(original, figure, current, signal));
}

function boxesSwitch() {
  const box = el("input", {
    type: "checkbox",
    onchange: () => stage.classList.toggle("plain", !box.checked),
  });
  box.checked = !stage.classList.contains("plain");
  return el("label", { class: "check" }, box, "Boxes");
}

async function showOriginal(place, figure, { collection, id }, signal) {
  const href = api.originalAddress(collection.name, id);
  fill(place, el("a", { href, target: "_blank" }, "Open original"));
  try {
    const image = await uprightImageOf(await api.original(collection.name, id, signal));
    if (image) figure.setImage(image);
  } catch (error) {
    if (!wasAborted(error))
      fill(place, el("p", { class: "problem" }, `Only the preview is shown. ${error.message}`));
  }
}

/** `which` is "previous" or "next". */
async function step(which) {
  const current = opened;
  const { feed, items, hasMore, [which]: index } = position();
  try {
    if (hasMore && index >= items.length) await feed.more();
  } catch (error) {
    current.drawn = null;
    return showFailure(side, "More photos could not be loaded", () => step(which))(error);
  }
  const neighbour = opened === current && position().items[index];
  if (neighbour) change({ photo: neighbour.id }, { replace: true });
}

export function startDetail() {
  byId("detail-previous").onclick = () => step("previous");
  byId("detail-next").onclick = () => step("next");
  byId("detail-close").onclick = () => dialog.close();
  dialog.onmousedown = (event) => {
    if (event.target === dialog) dialog.close();
  };
  dialog.onkeydown = (event) => {
    const which = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
    if (which && !isTyping(event) && !event.altKey && !event.metaKey) step(which);
  };
  dialog.onclose = () => {
    // The event comes late. Meanwhile the address may have changed, or another photo been opened.
    if (opened && !dialog.open) closePhoto();
  };
}
