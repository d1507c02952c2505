// Photos in the grid are selected here, in order to remove them.

import { byId, say } from "../base/dom.js";
import { number } from "../base/format.js";
import { removeCollection, removePhotos } from "../parts/removal.js";
import { currentCollection, defaultCollection } from "../state/library.js";
import { go, visit } from "../state/route.js";

const changes = new EventTarget();
/** This is a set of ids while photos are being selected, and otherwise null. */
let selected = null;
/** Shift selects every photo from this one on. */
let anchor = null;

export const isSelecting = () => Boolean(selected);

function select(ids) {
  selected = ids && new Set(ids);
  byId("select").setAttribute("aria-pressed", isSelecting());
  byId("selection").hidden = !selected;
  say(byId("selected"), `${number(selected?.size ?? 0)} selected`);
  byId("remove-selected").setAttribute("aria-disabled", !selected?.size);
  changes.dispatchEvent(new Event("change"));
}

/** Photos that are no longer among `items` are no longer selected. */
export function limitSelection(items) {
  if (selected) select(items.map(({ id }) => id).filter((id) => selected.has(id)));
}

export function toggle(id, { shiftKey }) {
  const ids = visit().feed.items.map((item) => item.id);
  const [first, last] = [ids.indexOf(anchor), ids.indexOf(id)].sort((a, b) => a - b);
  anchor = id;
  if (shiftKey && first >= 0) select([...selected, ...ids.slice(first, last + 1)]);
  else select(selected.delete(id) ? selected : selected.add(id));
}

/** The tile shows whether it is selected, until `signal` aborts. */
export function markSelected(tile, id, signal) {
  const draw = () => (tile.ariaPressed = selected && String(selected.has(id)));
  changes.addEventListener("change", draw, { signal });
  draw();
}

function stop() {
  select(null);
  byId("select").focus({ preventScroll: true });
}

export function startSelection() {
  byId("select").onclick = () => select(selected ? null : []);
  byId("select-done").onclick = stop;
  byId("remove-selected").onclick = async () => {
    if (selected.size && (await removePhotos(currentCollection(), [...selected]))) stop();
  };
  byId("remove-collection").onclick = async () => {
    if (!(await removeCollection(currentCollection()))) return;
    select(null);
    go("search", { in: defaultCollection()?.name }, { replace: true });
  };
  byId("search").addEventListener("keydown", ({ key }) => key === "Escape" && selected && stop());
}
