// What is shown lives in the address's fragment, `#VIEW?PARAMS`, so that Back, reloads and bookmarks work.
// `in` names the collection, and `photo` the photo that is open over the view.

const MOST_VISITS = 20;
/** This maps a place, which is an address without its open photo, to what was left there. */
const visits = new Map();
/** The window's scroll position belongs to this visit. It is null until a new place has been drawn. */
let drawn = null;

export function route() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { view: view || "search", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function address(view, params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return `#${view}?${query}`.replace(/\?$/, "");
}

const placeOf = ({ view, params }) => address(view, { ...params, photo: "" });

/** Returns an object in which a view keeps what Back should bring back. It holds the scroll position too. */
export function visit() {
  const place = placeOf(route());
  const found = visits.get(place) ?? { scroll: 0 };
  visits.delete(place);
  visits.set(place, found);
  if (visits.size > MOST_VISITS) visits.delete(visits.keys().next().value);
  return found;
}

/** Another place starts afresh. With `replace`, the step is left out of the browser's history. */
export function go(view, params, { replace = false, state = null } = {}) {
  const [target, place] = [address(view, params), placeOf({ view, params })];
  if (place !== placeOf(route())) visits.delete(place);
  if (replace || target === location.hash) history.replaceState(history.state, "", target);
  else history.pushState(state, "", target);
  dispatchEvent(new Event("hashchange"));
}

export const change = (changes, how) => go(route().view, { ...route().params, ...changes }, how);

export const openPhoto = (id) => change({ photo: id }, { state: "opened" });

/** Closing a photo undoes the step that opened it, so that Back does not open it again. */
export function closePhoto() {
  if (history.state === "opened") history.back();
  else change({ photo: "" }, { replace: true });
}

/** Once `draw` has drawn another place, the window is scrolled to where that place was left. */
export async function keepingScroll(draw) {
  const current = visit();
  if (drawn && drawn !== current) [drawn.scroll, drawn] = [scrollY, null];
  await draw();
  if (drawn || current !== visit()) return;
  drawn = current;
  scrollTo(0, current.scroll);
}
