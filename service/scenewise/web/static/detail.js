// A stored photo opens in a dialog over the grid.

import * as api from "./api.js";
import { button, byId, el, fill, isTyping, section } from "./dom.js";
import { captionEditor } from "./editor.js";
import { Figure } from "./figure.js";
import { fileName } from "./format.js";
import { objectChip, sceneLegend } from "./legend.js";
import { hasOriginals } from "./library.js";
import { loading, showFailure } from "./notices.js";
import { imageOf, preview, uprightImageOf } from "./previews.js";
import { go, route } from "./route.js";
import { latestOnly, sleep } from "./tasks.js";

/** A photo's explanation and original are fetched only after it has been open this long. */
const LINGER_MILLISECONDS = 250;
/** An object is named as the reason only where it scores this much more than the whole photo. */
const STANDS_OUT = 0.01;
const dialog = byId("detail");
const stage = byId("detail-stage");
const side = byId("detail-side");
const restart = latestOnly();
let opened;
let boxesShown = true;

/** `query` is the text that found the feed, if any. `onClose` gets the index of the last photo shown. */
export function openDetail(feed, index, query, onClose) {
  opened = { feed, index, query, onClose };
  dialog.showModal();
  show();
}

async function show() {
  const signal = restart();
  const { feed, index, query } = opened;
  const { collection } = feed;
  const { id, exact, score } = feed.items[index];
  byId("detail-title").textContent = fileName(id);
  if (side.contains(document.activeElement)) byId("detail-title").focus();
  byId("detail-previous").setAttribute("aria-disabled", index === 0);
  byId("detail-next").setAttribute("aria-disabled", feed.done && index === feed.items.length - 1);
  fill(stage);
  fill(side, loading("Loading…"));
  try {
    const [photo, image] = await Promise.all([
      api.photo(collection, id, signal),
      preview(collection, id, signal).then(imageOf),
    ]);
    signal.throwIfAborted();
    const figure = new Figure(image, photo);
    figure.setScene(photo);
    fill(stage, figure.element);
    const similar = () => go("search", { ...route().params, in: collection, q: "", like: id });
    const actions = el(
      "div",
      { class: "row" },
      button("More like this", similar, { class: "primary" }),
      boxesSwitch(),
    );
    fill(
      side,
      actions,
      query &&
        section(
          "Why it matched",
          exact ? exactMatch() : closestObjects(figure, collection, photo, query, score, signal),
        ),
      section("Alt text", captionEditor(collection, photo, signal)),
      sceneLegend(figure, photo),
      section("Details", facts(photo)),
    );
    // A photo that was added to the folder's collection by other means has no original. Its preview stays.
    if (hasOriginals(collection)) showOriginal(figure, actions, collection, id, signal).catch(() => {});
  } catch (error) {
    showFailure(side, "This photo could not be loaded", show)(error);
  }
}

function boxesSwitch() {
  const box = el("input", { type: "checkbox" });
  box.checked = boxesShown;
  box.onchange = () => {
    boxesShown = box.checked;
    stage.classList.toggle("plain", !boxesShown);
  };
  return el("label", { class: "check" }, box, "Boxes");
}

const exactMatch = () =>
  el(
    "p",
    { class: "why" },
    "The main words of your search are all in its name, folder, title, description, keywords, people, " +
      "place, metadata or edited alt text.",
  );

function closestObjects(figure, collection, { id, objects }, query, wholeScore, signal) {
  const answer = el("div", { class: "why" });

  async function ask() {
    fill(answer, loading("Comparing its parts with your words…"));
    await sleep(LINGER_MILLISECONDS, signal);
    const regions = await api.explain(collection, id, query, signal);
    const chips = regions.map(({ label, box, score }) => {
      const index = objects.findIndex((one) => one.label === label && String(one.box) === String(box));
      return index >= 0 && objectChip(figure, objects, index, score.toFixed(2));
    });
    const [best] = regions;
    const lead =
      best?.score > wholeScore + STANDS_OUT
        ? ["Of its objects, the ", el("b", {}, best.label), " is closest to “", el("bdi", {}, query), "”."]
        : `The photo matched as a whole, at ${wholeScore.toFixed(2)}.${best ? " Each object alone:" : ""}`;
    fill(answer, el("p", {}, lead), el("div", { class: "row" }, chips));
  }

  const tryAsking = () => ask().catch(showFailure(answer, "No explanation", tryAsking));
  tryAsking();
  return answer;
}

async function showOriginal(figure, actions, collection, id, signal) {
  await sleep(LINGER_MILLISECONDS, signal);
  const file = await api.original(collection, id, signal);
  const image = await uprightImageOf(file);
  signal.throwIfAborted();
  const link = el(
    "a",
    { class: "button", href: URL.createObjectURL(file), target: "_blank" },
    "Open original",
  );
  signal.addEventListener("abort", () => URL.revokeObjectURL(link.href));
  if (image) figure.setImage(image);
  else link.download = fileName(id);
  actions.firstChild.after(link);
}

function facts({ id, width, height, taken, metadata }) {
  // Metadata that the folder indexer and the Add view keep for their own use is not shown.
  const { file_stamp, bytes, ...given } = metadata;
  const rows = [
    ...(given.path === `/${id}` ? [] : [["id", id]]),
    ["size", `${width} × ${height}`],
    ...(taken ? [["taken", taken.replace("T", " ")]] : []),
    ...Object.entries(given),
  ];
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return el(
    "dl",
    {},
    rows.flatMap(([name, value]) => [el("dt", {}, name), el("dd", { dir: "auto" }, text(value))]),
  );
}

async function step(by) {
  const { feed, index } = opened;
  try {
    if (index + by >= feed.items.length) await feed.more();
  } catch (error) {
    return showFailure(side, "More photos could not be loaded", () => step(by))(error);
  }
  if (!dialog.open || !feed.items[index + by]) return;
  opened.index = index + by;
  show();
}

export function startDetail() {
  byId("detail-previous").onclick = () => step(-1);
  byId("detail-next").onclick = () => step(1);
  byId("detail-close").onclick = () => dialog.close();
  dialog.onmousedown = (event) => {
    if (event.target === dialog) dialog.close();
  };
  dialog.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && !isTyping(event) && !event.altKey && !event.metaKey) step(by);
  };
  dialog.onclose = () => {
    if (dialog.open) return; // The event comes late, and another photo has been opened.
    restart();
    opened.onClose(opened.index);
  };
  addEventListener("hashchange", () => {
    if (!dialog.open) return;
    opened.onClose = () => {}; // The grid is about to hold other photos.
    dialog.close();
  });
}
