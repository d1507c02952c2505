// A feed loads the ids of a listing or a search a page at a time, and follows changes to the collection.

import * as api from "../server/api.js";

export const UNREVIEWED = JSON.stringify({ caption_edited: false });
const SEARCH_PAGE = 60;
const MOST_HITS = 10_000;

class Feed {
  /** Each is `{id}`, and a hit also has `score` and `strength`. The array is replaced when it changes. */
  items = [];
  /** This is the rest of the latest reply, such as its `total`. It is null until a page has come. */
  summary = null;
  /** These photos are new, and are left out so that the others stay where they are. */
  heldBack = new Set();
  #pages = [];
  #pending = null;
  #read;

  /** `read(from, signal)` resolves to `{items, next, summary}`, where `next` is the next page's `from`. */
  constructor(collection, read) {
    this.collection = collection;
    this.#read = read;
  }

  get done() {
    return this.#pages.length > 0 && !this.#pages.at(-1).next;
  }

  async more(signal) {
    if (!this.done) await this.#load(this.#pages.length, this.items.length, false, signal);
  }

  /** Returns whether the items from `first` to `last` are loaded and up to date, as far as there are any. */
  covers(first, last) {
    return this.#firstOutdated(first, last) < 0 && (this.done || last < this.items.length);
  }

  /** Makes `covers` true. Pages after an outdated one are dropped, so a long feed costs no more to follow. */
  cover(first, last, holdBack, signal) {
    const outdated = this.#firstOutdated(first, last);
    return outdated < 0 ? this.more(signal) : this.#load(outdated, last, holdBack, signal);
  }

  #firstOutdated(first, last) {
    let end = 0;
    return this.#pages.findIndex(({ items, version }, at) => {
      const start = end;
      end += items.length;
      const overlaps = start <= last && (end > first || at === this.#pages.length - 1);
      return overlaps && version !== this.collection.version;
    });
  }

  /** Calls that overlap share the first one's requests. */
  #load(...what) {
    return (this.#pending ??= this.#replacePages(...what).finally(() => (this.#pending = null)));
  }

  async #replacePages(at, last, holdBack, signal) {
    const pages = this.#pages.slice(0, at);
    const ids = new Set(pages.flatMap(({ items }) => items.map(({ id }) => id)));
    const known = new Set(holdBack ? this.items.map(({ id }) => id) : []);
    let summary;
    do {
      const { version } = this.collection;
      const page = await this.#read(pages.at(-1)?.next, signal);
      ({ summary } = page);
      const items = page.items.filter(({ id }) => {
        holdBack &&= !known.has(id) && summary.total > this.summary.total;
        if (holdBack) this.heldBack.add(id);
        // A photo can come twice if the collection changes between two pages.
        return !this.heldBack.has(id) && !ids.has(id) && ids.add(id);
      });
      pages.push({ items, next: page.next, version });
    } while (pages.at(-1).next && ids.size <= last);
    this.#pages = pages;
    Object.assign(this, { summary, items: pages.flatMap(({ items }) => items) });
  }
}

export const listing = (collection, params) =>
  new Feed(collection, async (cursor, signal) => {
    const request = api.list(collection.name, { ...params, cursor }, signal);
    const { images, next_cursor, count, ...rest } = await collection.learn(request, ({ images }) => images);
    const summary = { ...rest, total: count, closest: [] };
    return { items: images.map(({ id }) => ({ id })), next: next_cursor, summary };
  });

export const hits = (collection, params) =>
  new Feed(collection, async (offset = 0, signal) => {
    const request = api.search(collection.name, { ...params, limit: SEARCH_PAGE, offset }, signal);
    const { results, ...summary } = await collection.learn(request, (all) => [
      ...all.results,
      ...all.closest,
    ]);
    const end = offset + results.length;
    const items = results.map(({ id, score, strength }) => ({ id, score, strength }));
    return { items, next: results.length === SEARCH_PAGE && end < MOST_HITS && end, summary };
  });
