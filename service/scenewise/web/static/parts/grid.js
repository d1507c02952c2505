// The grid may have any length, because it keeps only the rows near the screen in the document.

import { el, keepingFocus, styled } from "../base/dom.js";

const SPARE_ROWS = 2;
const ROWS_AHEAD = 8;

export class Grid {
  #list;
  #tile;
  #onRange;
  #items = [];
  /** This maps an id to its <li>, its index, and the controller that cancels its loading. */
  #cells = new Map();
  /** Tab reaches only this tile. It stays in the document, so that scrolling never loses the focus. */
  #active = 0;
  #columns = 1;
  #rowHeight = 1;

  /** `tile(id, signal)` makes a button. `onRange(first, last)` is told which indexes are wanted soon. */
  constructor(list, { tile, onRange }) {
    this.#list = list;
    this.#tile = tile;
    this.#onRange = onRange;
    new ResizeObserver(() => requestAnimationFrame(() => this.#layOut())).observe(list);
    addEventListener("resize", () => this.#layOut());
    addEventListener("scroll", () => this.#render(), { passive: true });
    list.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** Shows other results. If the grid has the focus, that goes to the first of them. */
  show(items) {
    this.#keepingFocus(() => {
      for (const id of this.#cells.keys()) this.#remove(id);
      [this.#items, this.#active] = [items, 0];
      this.#layOut();
    });
  }

  /** Shows the same results after a change. The focus stays with its photo, or else goes to a neighbour. */
  update(items) {
    const id = this.#items[this.#active]?.id;
    const kept = items.findIndex((item) => item.id === id);
    this.#items = items;
    this.#active = kept < 0 ? this.#within(this.#active) : kept;
    this.#keepingFocus(() => this.#layOut());
  }

  /** Returns whether there was a tile to focus. */
  focus(index) {
    if (!this.#items.length) return false;
    const moves = this.#within(index) !== this.#active || !this.#list.contains(document.activeElement);
    this.#active = this.#within(index);
    this.#layOut();
    this.#activeCell()?.firstChild.focus({ preventScroll: true });
    if (moves) this.#activeCell()?.scrollIntoView({ block: "nearest" });
    return true;
  }

  #within(index) {
    return Math.max(0, Math.min(index, this.#items.length - 1));
  }

  #activeCell() {
    return this.#cells.get(this.#items[this.#active]?.id)?.cell;
  }

  #keepingFocus(change) {
    const hadFocus = this.#list.contains(document.activeElement);
    keepingFocus(this.#list, () => {
      change();
      if (hadFocus) this.#activeCell()?.firstChild.focus({ preventScroll: true });
    });
  }

  #layOut() {
    const width = this.#list.clientWidth;
    if (!width) return;
    const style = getComputedStyle(this.#list);
    const [least, gap, text] = ["--least", "--gap", "--text"].map((name) =>
      parseFloat(style.getPropertyValue(name)),
    );
    this.#columns = Math.max(1, Math.floor((width + gap) / (least + gap)));
    const tileWidth = (width + gap) / this.#columns - gap;
    this.#rowHeight = Math.round(tileWidth * 0.75 + text + gap);
    styled(this.#list, {
      rows: Math.ceil(this.#items.length / this.#columns),
      width: `${tileWidth}px`,
      "row-height": `${this.#rowHeight}px`,
    });
    this.#render();
  }

  #render() {
    if (!this.#list.clientWidth) return;
    const { top } = this.#list.getBoundingClientRect();
    const first = Math.max(0, Math.floor(-top / this.#rowHeight) - SPARE_ROWS) * this.#columns;
    const end = (Math.ceil((innerHeight - top) / this.#rowHeight) + SPARE_ROWS) * this.#columns;
    const indexes = this.#items.slice(first, Math.max(0, end)).map((_, at) => first + at);
    if (this.#items.length) indexes.push(this.#active);
    const wanted = new Map(indexes.sort((a, b) => b - a).map((index) => [this.#items[index].id, index]));
    for (const id of this.#cells.keys()) if (!wanted.has(id)) this.#remove(id);
    // This runs backwards, so that each cell goes before its successor and the reading order is right.
    let successor = null;
    for (const [id, index] of wanted) {
      const cell = this.#place(this.#cells.get(id) ?? this.#create(id), index);
      if (!cell.isConnected || cell.nextSibling !== successor) this.#list.insertBefore(cell, successor);
      successor = cell;
    }
    this.#onRange?.(first, Math.max(0, end) + ROWS_AHEAD * this.#columns);
  }

  #create(id) {
    const controller = new AbortController();
    const tile = this.#tile(id, controller.signal);
    const entry = { cell: el("li", { "aria-setsize": -1 }, tile), controller };
    tile.addEventListener("focus", () => (this.#active = entry.index));
    this.#cells.set(id, entry);
    return entry;
  }

  #place(entry, index) {
    entry.index = index;
    entry.cell.setAttribute("aria-posinset", index + 1);
    entry.cell.firstChild.tabIndex = index === this.#active ? 0 : -1;
    return styled(entry.cell, { row: Math.floor(index / this.#columns), column: index % this.#columns });
  }

  #remove(id) {
    const { cell, controller } = this.#cells.get(id);
    this.#cells.delete(id);
    controller.abort();
    cell.remove();
  }

  #onKey(event) {
    const page = Math.max(1, Math.floor(innerHeight / this.#rowHeight)) * this.#columns;
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.#columns,
      ArrowDown: this.#columns,
      PageUp: -page,
      PageDown: page,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.focus(this.#active + step);
  }
}
