// The Search view: the form, and the grid of what it finds.

import { openDetail } from "./detail.js";
import { button, byId, el, fill, isTyping } from "./dom.js";
import { hits, listing } from "./feed.js";
import { conditions, filterOf, learnFrom, showSuggestions } from "./filters.js";
import { counted, number } from "./format.js";
import { Grid } from "./grid.js";
import { chosenCollection, library, noPhotos } from "./library.js";
import { loading, notice, showFailure } from "./notices.js";
import { thumbnail } from "./previews.js";
import { go, route } from "./route.js";
import { latestOnly } from "./tasks.js";

const TYPING_MILLISECONDS = 180;
const LISTING_PAGE = 200;
const view = byId("search");
const form = byId("search-form");
const fields = [...form.querySelectorAll("input")];
const notices = byId("search-notice");
const restart = latestOnly();
let grid, typing;
/** This text identifies the last search, so that it is not repeated. */
let asked = null;
/** The grid shows this `{feed, params, signal, busy}` until the next search's first page arrives. */
let shown = null;

export function showSearch() {
  const { params } = route();
  for (const field of fields) {
    if (field.value.trim() !== (params[field.name] ?? "")) field.value = params[field.name] ?? "";
  }
  fill(byId("chips"), conditions(params).map(chip));
  if (asked !== question()) load();
}

const question = () => JSON.stringify({ ...route().params, in: chosenCollection()?.name });

const change = (changes, how) => go("search", { ...route().params, ...changes }, how);

function chip([text, ...names]) {
  const remove = () => {
    change(Object.fromEntries(names.map((name) => [name, ""])));
    byId("filters-toggle").focus();
  };
  return button(el("span", {}, text), remove, { class: "chip removable", "aria-label": `Remove: ${text}` });
}

/** Only what a tile needs is held, since a grid may come to hold a whole collection. */
function keep(photo) {
  learnFrom(photo);
  return { id: photo.id, caption: photo.caption, exact: photo.exact, score: photo.score };
}

function feedFor(collection, params, signal) {
  const { q, like, not, weak } = params;
  const filter = filterOf(params);
  return q || like
    ? hits(collection, { q, like, not, filter, min_score: weak && -1 }, signal, keep)
    : listing(collection, { filter, order: "newest", limit: LISTING_PAGE }, signal, keep);
}

async function load() {
  const [signal, { params }, collection] = [restart(), route(), chosenCollection()];
  asked = question();
  byId("show-new").hidden = true;
  form.hidden = !collection;
  if (!collection) return clear(noPhotos());
  if (!shown?.feed.items.length) fill(notices, loading("Looking…"));
  view.classList.add("busy");
  try {
    const feed = feedFor(collection.name, params, signal);
    await feed.more();
    signal.throwIfAborted();
    shown = { feed, params, signal, busy: false };
    if (!view.hidden) scrollTo(0, 0);
    summarise();
    grid.show(feed.items);
  } catch (error) {
    if (!signal.aborted) clear();
    showFailure(notices, "The search failed", load)(error);
  } finally {
    if (!signal.aborted) view.classList.remove("busy");
  }
}

function clear(message) {
  shown = null;
  grid.show([]);
  fill(byId("found"));
  fill(notices, message);
}

async function loadMore() {
  const current = shown;
  if (current.busy || current.feed.done || current.signal.aborted) return;
  current.busy = true;
  fill(notices, loading("Loading more…"));
  try {
    await current.feed.more();
    current.signal.throwIfAborted();
    current.busy = false;
    summarise();
    grid.update();
  } catch (error) {
    // The feed stays marked as busy, or every scroll would repeat the request.
    showFailure(notices, "More photos could not be loaded", () => {
      current.busy = false;
      loadMore();
    })(error);
  }
}

function summarise() {
  const { feed, params } = shown;
  const found = feed.items.length;
  const matches = feed.done ? counted(found, "match", "matches") : `Best ${number(found)} matches`;
  byId("found").textContent = feed.total === null ? matches : counted(feed.total, "photo");
  fill(notices, !found && nothingFound(params));
  showSuggestions();
}

function nothingFound(params) {
  const { q, like, weak } = params;
  const filtered = filterOf(params);
  if (!(q || like || filtered)) return noPhotos();
  return notice(
    "Nothing matches",
    filtered
      ? "No photo passes all of these conditions."
      : "Try other words: say what is in the photo, or where.",
    (q || like) && !weak && button("Show the closest anyway", () => change({ weak: "1" })),
    filtered && button("Clear the filters", () => go("search", { in: params.in, q, like })),
  );
}

function tile({ id, caption }, index, signal) {
  const { feed, params } = shown;
  const open = () => openDetail(feed, index, params.q, (last) => grid.focus(last));
  const content = [
    thumbnail(feed.collection, id, signal),
    el("span", { class: "tile-text", dir: "auto" }, caption || id),
  ];
  return button(content, open, { class: "tile" });
}

function submit() {
  clearTimeout(typing);
  if (view.hidden) return;
  const values = Object.fromEntries(fields.map((field) => [field.name, field.value.trim()]));
  // The first letters make a step in the history, and later ones amend it.
  change(values, { replace: Boolean(route().params.q) === Boolean(values.q) });
}

/** New photos appear by themselves only until the screen is full, and never while a photo is in use. */
function onLibraryChange() {
  const inUse = byId("detail").open || byId("grid").matches(":hover, :focus-within");
  if (view.hidden) asked = null;
  else if (!inUse && byId("grid").offsetHeight < innerHeight) load();
  else byId("show-new").hidden = false;
}

function onCaption({ detail: { collection, photo } }) {
  const index =
    shown?.feed.collection === collection ? shown.feed.items.findIndex(({ id }) => id === photo.id) : -1;
  if (index < 0) return;
  shown.feed.items[index].caption = photo.caption;
  grid.redraw(index);
}

export function startSearch() {
  grid = new Grid(byId("grid"), { tile, onNearEnd: loadMore });
  form.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(submit, TYPING_MILLISECONDS);
  };
  byId("query").onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "ArrowDown") return grid.focus(0);
    submit();
    if (matchMedia("(pointer: coarse)").matches) event.target.blur(); // Puts the phone's keyboard away.
  };
  byId("filters-toggle").onclick = ({ currentTarget }) => {
    currentTarget.setAttribute("aria-expanded", !byId("filters").toggleAttribute("hidden"));
  };
  byId("show-new").onclick = load;
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || isTyping(event) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    go("search");
    byId("query").focus();
    byId("query").select();
  });
  library.addEventListener("change", onLibraryChange);
  library.addEventListener("caption", onCaption);
}
