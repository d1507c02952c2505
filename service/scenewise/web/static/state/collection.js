// A collection holds the one copy of each photo that the page has met, and the text that is not saved yet.
// Views keep ids, and `watch` them.

import * as api from "../server/api.js";

const MOST_FIELDS = 200;
/** Requests are numbered, so that a reply which was overtaken cannot bring an old caption back. */
let requests = 0;

export class Collection {
  count = 0;
  /** The server changes this with every write to the collection. */
  version = null;
  /** This maps an id to unsaved `text` and the `base` that it replaces. `offer` marks a model's text. */
  drafts = new Map();
  /** This maps an id to a person's words that the last save replaced. */
  replaced = new Map();
  /** These are the objects' labels and the metadata's fields that have been met, to suggest as filters. */
  labels = new Set();
  fields = new Set();
  #photos = new Map();
  #changes = new EventTarget();

  constructor(name) {
    this.name = name;
  }

  /** Returns `{caption, caption_edited, confidence, content_hash, missing, gone, version}`. */
  photo(id) {
    return this.#photos.get(id);
  }

  /** Calls `draw` with the photo now, and whenever it or its draft changes, until `signal` aborts. */
  watch(id, draw, signal) {
    this.#changes.addEventListener(id, () => draw(this.photo(id)), { signal });
    draw(this.photo(id));
  }

  /** Resolves to the reply of `request`, having taken in the photos that `photosOf` finds in it. */
  async learn(request, photosOf) {
    const asked = this.#now();
    const reply = await request;
    for (const photo of photosOf(reply)) this.#remember(photo, asked);
    return reply;
  }

  /** Resolves to the whole photo, or to null if it is gone. */
  async read(id, signal) {
    const asked = this.#now();
    try {
      return await this.learn(api.photo(this.name, id, signal), (photo) => [photo]);
    } catch (error) {
      if (error.status !== 404) throw error;
      this.#update(id, { gone: true }, asked);
      return null;
    }
  }

  /** Takes in that these photos have been deleted. */
  forget(ids) {
    for (const id of ids) {
      this.drafts.delete(id);
      this.#update(id, { gone: true }, this.#now());
    }
  }

  /** Returns what an editor shows. */
  text(id) {
    return this.drafts.get(id)?.text ?? this.photo(id).caption;
  }

  setText(id, text, offer) {
    const { caption } = this.photo(id);
    if (text === caption) this.drafts.delete(id);
    else this.drafts.set(id, { text, base: this.drafts.get(id)?.base ?? caption, offer });
    this.#changes.dispatchEvent(new Event(id));
  }

  /** Saves the caption only if the one that was shown is still stored. Null restores the model's. */
  async save(id, caption) {
    const [before, draft] = [this.photo(id), this.drafts.get(id)];
    try {
      const saved = await api.setCaption(this.name, id, caption, draft?.base ?? before.caption);
      const own = [!draft?.offer && draft?.text, before.caption_edited && before.caption];
      this.replaced.set(
        id,
        own.map((text) => text && tidy(text)).find((text) => text && text !== saved.caption),
      );
      if (this.drafts.get(id) === draft) this.drafts.delete(id);
      this.#rebase(saved);
    } catch (error) {
      if (error.status !== 412) throw error;
      const { photo } = error.body;
      this.#rebase(photo);
      const again = this.drafts.has(id) ? " Save again to replace it, or press Esc to keep it." : "";
      throw new Error(`Not saved, because this was changed meanwhile to “${photo.caption}”.${again}`);
    }
  }

  #rebase(photo) {
    const draft = this.drafts.get(photo.id);
    if (draft) draft.base = photo.caption;
    this.#remember(photo, this.#now());
  }

  #now() {
    return { request: ++requests, version: this.version };
  }

  /** Only these fields are held, since a grid may come to list a whole collection. */
  #remember(photo, asked) {
    const { id, caption, caption_edited, content_hash, missing } = photo;
    const confidence = photo.confidence ?? this.photo(id)?.confidence;
    for (const { label } of photo.objects ?? []) this.labels.add(label);
    for (const field of Object.keys(photo.metadata ?? {}))
      if (this.fields.size < MOST_FIELDS) this.fields.add(field);
    this.#update(id, { caption, caption_edited, confidence, content_hash, missing, gone: false }, asked);
  }

  #update(id, fields, asked) {
    if (this.photo(id)?.request > asked.request) return;
    this.#photos.set(id, { ...this.photo(id), ...fields, ...asked });
    this.#changes.dispatchEvent(new Event(id));
  }
}

export const tidy = (text) => text.replace(/\s+/g, " ").trim();
