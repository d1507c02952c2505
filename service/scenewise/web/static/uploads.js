// Files are sent to a collection a few at a time.

import * as api from "./api.js";
import { wasAborted } from "./tasks.js";

/** Of a browser's six connections, this leaves some for searching meanwhile. */
const AT_ONCE = 3;
/** These statuses concern one file. Any other error would hit every file, so it ends the run. */
const FILE_FAULTS = [400, 413];

export class Upload {
  added = 0;
  skipped = 0;
  /** This holds `{path, message}` for each file that was refused. */
  failures = [];
  /** This is the error that ended the run early, unless `stop` ended it. */
  error = null;
  #claimed = new Set();
  #controller;

  constructor(collection, files, metadata) {
    Object.assign(this, { collection, metadata, total: files.length, waiting: files.toReversed() });
  }

  get finished() {
    return this.added + this.skipped + this.failures.length;
  }

  stop() {
    this.#controller.abort();
  }

  /** Sends what is waiting. After a stop or an error, another call goes on from there. */
  async run(onProgress) {
    this.error = null;
    this.#claimed.clear();
    this.#controller = new AbortController();
    await Promise.all(Array.from({ length: AT_ONCE }, () => this.#work(this.#controller.signal, onProgress)));
  }

  async #work(signal, onProgress) {
    while (this.waiting.length && !signal.aborted) {
      const one = this.waiting.pop();
      try {
        await this.#send(one, signal);
      } catch (error) {
        const message = FILE_FAULTS.includes(error.status) ? error.message : await unreadable(one.file);
        if (message) this.failures.push({ path: one.path, message });
        else {
          if (!wasAborted(error)) this.error = error;
          this.waiting.push(one);
          this.stop();
        }
      }
      onProgress();
    }
  }

  /** Cameras reuse names, and an add replaces, so a different file of the same name gets a number. */
  async #send({ path, file }, signal) {
    for (let copy = 1; ; copy++) {
      const id = copy === 1 ? path : path.replace(/(\.[^./]*)?$/, ` (${copy})$1`);
      const stored = await api.photo(this.collection, id, signal).catch((error) => {
        if (error.status !== 404) throw error;
      });
      if (stored && (await isSame(stored, file))) {
        this.skipped += 1;
        return;
      }
      if (!stored && !this.#claimed.has(id)) {
        this.#claimed.add(id);
        await api.add(this.collection, file, id, { ...this.metadata, bytes: file.size }, signal);
        this.added += 1;
        return;
      }
    }
  }
}

/** Browsers hash only on localhost and under HTTPS. Elsewhere, files are compared by size. */
async function isSame(stored, file) {
  if (!crypto.subtle) return stored.metadata.bytes === file.size;
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return stored.content_hash === Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** `fetch` fails alike for a deleted file and for an unreachable server, so the file is checked here. */
const unreadable = (file) =>
  file
    .slice(0, 1)
    .arrayBuffer()
    .then(
      () => null,
      () => "The file can no longer be read.",
    );
