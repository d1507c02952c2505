// The grid may have any length, because it keeps only the rows near the screen in the document.

import { el, styled } from "./dom.js";

const SPARE_ROWS = 2;
const ROWS_AHEAD = 8;

export class Grid {
  #list;
  #tile;
  #onNearEnd;
  #items = [];
  /** This maps an index to its <li> and the controller that cancels its loading. */
  #cells = new Map();
  /** Tab reaches only this tile. It stays in the document, so that scrolling never loses the focus. */
  #active = 0;
  #columns = 1;
  #rowHeight = 1;

  /** `tile(item, index, signal)` makes a button. */
  constructor(list, { tile, onNearEnd }) {
    this.#list = list;
    this.#tile = tile;
    this.#onNearEnd = onNearEnd;
    new ResizeObserver(() => requestAnimationFrame(() => this.update())).observe(list);
    addEventListener("resize", () => this.update());
    addEventListener("scroll", () => this.#render(), { passive: true });
    list.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** The array may grow later; call `update` when it has. */
  show(items) {
    for (const index of this.#cells.keys()) this.#remove(index);
    this.#items = items;
    this.#active = 0;
    this.update();
  }

  update() {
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
    for (const [index, { cell }] of this.#cells) this.#place(cell, index);
    this.#render();
  }

  redraw(index) {
    if (this.#cells.has(index)) this.#remove(index);
    this.#render();
  }

  focus(index) {
    if (!this.#items.length) return;
    this.#active = Math.max(0, Math.min(index, this.#items.length - 1));
    this.update();
    const cell = this.#cells.get(this.#active)?.cell;
    cell?.firstChild.focus({ preventScroll: true });
    cell?.scrollIntoView({ block: "nearest" });
  }

  #render() {
    if (!this.#list.clientWidth || !this.#items.length) return;
    const { top } = this.#list.getBoundingClientRect();
    const first = Math.max(0, Math.floor(-top / this.#rowHeight) - SPARE_ROWS) * this.#columns;
    const end = (Math.ceil((innerHeight - top) / this.#rowHeight) + SPARE_ROWS) * this.#columns;
    const wanted = new Set([this.#active]);
    for (let index = first; index < Math.min(end, this.#items.length); index++) wanted.add(index);
    for (const index of this.#cells.keys()) if (!wanted.has(index)) this.#remove(index);
    // This runs backwards, so that each new cell goes before its successor and the reading order is right.
    let successor = null;
    for (const index of [...wanted].sort((a, b) => b - a)) {
      successor = this.#cells.get(index)?.cell ?? this.#list.insertBefore(this.#create(index), successor);
      successor.firstChild.tabIndex = index === this.#active ? 0 : -1;
    }
    if (end + ROWS_AHEAD * this.#columns >= this.#items.length) this.#onNearEnd();
  }

  #create(index) {
    const controller = new AbortController();
    const tile = this.#tile(this.#items[index], index, controller.signal);
    tile.addEventListener("focus", () => (this.#active = index));
    const cell = el("li", { "aria-posinset": index + 1, "aria-setsize": -1 }, tile);
    this.#cells.set(index, { cell, controller });
    return this.#place(cell, index);
  }

  #place(cell, index) {
    return styled(cell, { row: Math.floor(index / this.#columns), column: index % this.#columns });
  }

  #remove(index) {
    const { cell, controller } = this.#cells.get(index);
    this.#cells.delete(index);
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
