// A feed loads photos a page at a time, from a listing or from a search.

import * as api from "./api.js";

const SEARCH_PAGE = 60;
const MOST_HITS = 960;

class Feed {
  items = [];
  done = false;
  /** Only a listing knows its total. */
  total = null;
  #ids = new Set();
  #pending = null;
  #nextPage;

  constructor(collection, nextPage) {
    this.collection = collection;
    this.#nextPage = nextPage;
  }

  /** Resolves to the photos that the next page adds. Calls that overlap share one request. */
  more() {
    this.#pending ??= this.#load().finally(() => (this.#pending = null));
    return this.#pending;
  }

  async #load() {
    if (this.done) return [];
    const { photos, done, total = null } = await this.#nextPage();
    // A photo can come twice if the collection changes between two pages.
    const fresh = photos.filter(({ id }) => !this.#ids.has(id));
    for (const photo of fresh) {
      this.#ids.add(photo.id);
      this.items.push(photo);
    }
    Object.assign(this, { done, total });
    return fresh;
  }
}

/** `keep` picks the fields of each photo that the feed holds. */
export function listing(collection, params, signal, keep = (photo) => photo) {
  let cursor;
  return new Feed(collection, async () => {
    const page = await api.list(collection, { ...params, cursor }, signal);
    cursor = page.next_cursor;
    return { photos: page.images.map(keep), done: !cursor, total: page.count };
  });
}

export function hits(collection, params, signal, keep) {
  let offset = 0;
  return new Feed(collection, async () => {
    const photos = await api.search(collection, { ...params, limit: SEARCH_PAGE, offset }, signal);
    offset += photos.length;
    return { photos: photos.map(keep), done: photos.length < SEARCH_PAGE || offset >= MOST_HITS };
  });
}
