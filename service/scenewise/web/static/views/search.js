// The Search view: the grid of what the address asks for, and the closest photos that do not match.

import { button, byId, el, fill, keepingFocus, say } from "../base/dom.js";
import { counted, fileName, number, today } from "../base/format.js";
import { loading, notice, showFailure } from "../base/notices.js";
import { latestOnly } from "../base/tasks.js";
import { noPhotos } from "../parts/empty.js";
import { Grid } from "../parts/grid.js";
import { thumbnail } from "../parts/pictures.js";
import { hits, listing } from "../state/feed.js";
import { filterOf, likeOf, orderOf, parameterOf } from "../state/filters.js";
import { change, go, openPhoto, route, visit } from "../state/route.js";
import { showChips, showForm, showSuggestions, startForm } from "./query.js";
import { isSelecting, limitSelection, markSelected, startSelection, toggle } from "./selection.js";

const LISTING_PAGE = 200;
const MOST_CLOSEST = 20;
const view = byId("search");
const notices = byId("search-notice");
const restart = latestOnly();
let grid, closestGrid, lastOpen;
/** This is the address's search: `{feed, signal, loaded, failed, busy}`. */
let asked = null;
/** The grids show this feed, which is the last one until the next search's first page arrives. */
let shown = null;

function feedFor(collection, params) {
  const { q, not, literal } = params;
  const [filter, like] = [filterOf(params), likeOf(params)];
  return q || like
    ? hits(collection, { q, like, not, filter, today: today(), interpret: !literal })
    : listing(collection, { filter, order: orderOf(params), limit: LISTING_PAGE });
}

export async function showSearch(collection) {
  const { params } = route();
  const feed = (visit().feed ??= feedFor(collection, params));
  showForm();
  if (feed !== asked?.feed || asked.failed) ask(feed);
  else if (feed === shown) grid.update(feed.items);
  if (lastOpen && !params.photo && feed === shown) returnFocus(lastOpen);
  lastOpen = params.photo;
  await asked.loaded;
}

function returnFocus(id) {
  const [index, closest] = [shown.items, shown.summary.closest].map((all) =>
    all.findIndex((one) => one.id === id),
  );
  if (index >= 0) grid.focus(index);
  else if (closest >= 0) closestGrid.focus(closest);
}

function ask(feed) {
  asked = { feed, signal: restart() };
  asked.loaded = load(asked);
}

async function load(current) {
  const { feed, signal } = current;
  showChips();
  if (!shown?.items.length) fill(notices, loading("Looking…"));
  view.classList.add("busy");
  try {
    if (!feed.summary) await feed.more(signal);
    signal.throwIfAborted();
    show(feed);
  } catch (error) {
    if (!signal.aborted) show(null);
    fail(current, "The search failed", error);
  } finally {
    if (!signal.aborted) view.classList.remove("busy");
  }
}

/** A failed search is tried again on request or at the next change, and not at every scroll. */
function fail(current, title, error) {
  current.failed = true;
  showFailure(notices, title, () => ask(current.feed))(error);
}

function show(feed) {
  if (feed !== shown) limitSelection([]);
  shown = feed;
  closestGrid.show([]);
  grid.show(feed?.items ?? []);
  summarise();
}

/** Loads what the grid is about to show, and loads it again if the collection has changed. */
async function cover(first, last) {
  const current = asked;
  if (!shown || shown !== current.feed || current.busy || shown.covers(first, last)) return;
  current.busy = true;
  if (!shown.done && last >= shown.items.length) fill(notices, loading("Loading more…"));
  try {
    await shown.cover(first, last, isInUse(), current.signal);
    current.signal.throwIfAborted();
    summarise();
    current.busy = false;
    grid.update(shown.items);
  } catch (error) {
    fail(current, "The photos could not be loaded", error);
  }
}

/** New photos would move those that the user is looking at, so in a long grid they wait for a click. */
function isInUse() {
  const isLong = byId("grid").offsetHeight > innerHeight;
  return isLong && (scrollY > 0 || byId("detail").open || byId("grid").matches(":hover, :focus-within"));
}

function summarise() {
  const { params } = route();
  limitSelection(shown?.items ?? []);
  showChips(shown);
  say(byId("found"), shown ? count(shown.summary, params) : "");
  fill(byId("notes"), shown && notes(shown.summary, params));
  fill(notices, shown?.items.length === 0 && nothingFound(shown.summary, params));
  keepingFocus(view, () => {
    byId("show-new").hidden = !shown?.heldBack.size;
    showClosest();
  });
  if (shown) showSuggestions(shown.collection);
}

function count({ total, total_exact }, params) {
  if (likeOf(params)) return "Most alike first";
  if (!params.q) return counted(total, "photo");
  return total_exact ? counted(total, "match", "matches") : `At least ${number(total)} matches`;
}

/** These say which photos a condition left out, or that it names something that no photo has. */
function notes({ undated, suggestions }, params) {
  const note = (text, ...offers) => el("p", { class: "row muted" }, el("span", {}, text), ...offers);
  const offer = (text, onclick) => button(text, onclick, { class: "chip" });
  const unknown = suggestions.map(({ field, value, nearest }) => {
    const name = parameterOf(field);
    const instead = params[name] ? nearest : [];
    return note(
      `No photo is ${field === "place" ? "from" : "labelled"} “${value}”.`,
      ...instead.map((one) => offer(`Try “${one}”`, () => change({ [name]: one }))),
    );
  });
  const dateless = note(
    `${counted(undated, "photo was", "photos were")} left out for having no date taken.`,
    offer("Show photos with no date", () => go("search", { in: params.in, undated: "1" })),
  );
  return [...unknown, undated > 0 && dateless];
}

/** The closest photos are shown at once where nothing matches, and on request below any matches. */
function showClosest() {
  const closest = shown?.summary.closest.slice(0, MOST_CLOSEST) ?? [];
  const isOpen = visit().showsClosest || !shown?.items.length;
  byId("closest").hidden = !closest.length || !isOpen;
  byId("show-closest").hidden = !closest.length || isOpen;
  closestGrid.update(closest);
}

function nothingFound({ interpretation }, params) {
  const [filtered, { q, like }] = [filterOf(params), params];
  if (!(q || like || filtered)) return noPhotos();
  return notice(
    "Nothing matches",
    filtered || interpretation?.parts.length
      ? "No photo passes all of these conditions."
      : "Try other words: say what is in the photo, or when or where it was taken.",
    filtered && button("Clear the filters", () => go("search", { in: params.in, q, like })),
  );
}

function tile(id, signal, onclick = () => openPhoto(id)) {
  const text = el("span", { class: "tile-text", dir: "auto", title: fileName(id) });
  shown.collection.watch(id, ({ caption }) => say(text, caption || fileName(id)), signal);
  return button([thumbnail(shown.collection, id, signal), text], onclick, { class: "tile" });
}

function selectableTile(id, signal) {
  const made = tile(id, signal, (event) => (isSelecting() ? toggle(id, event) : openPhoto(id)));
  markSelected(made, id, signal);
  return made;
}

export function startSearch() {
  grid = new Grid(byId("grid"), { tile: selectableTile, onRange: cover });
  closestGrid = new Grid(byId("closest-grid"), { tile });
  startForm(() => grid.focus(0) || closestGrid.focus(0));
  startSelection();
  byId("show-new").onclick = () => {
    delete visit().feed;
    scrollTo(0, 0);
    showSearch(shown.collection);
  };
  byId("show-closest").onclick = () => {
    visit().showsClosest = true;
    showClosest();
    closestGrid.focus(0);
  };
}
