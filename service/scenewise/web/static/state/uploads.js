// Files are sent to a collection a few at a time.

import { wasAborted } from "../base/tasks.js";
import * as api from "../server/api.js";

/** Of a browser's six connections, this leaves some for searching meanwhile. */
const AT_ONCE = 3;
/** These statuses concern one file. Any other error would hit every file, so it ends the run. */
const FILE_FAULTS = [400, 413];
/** A file is hashed in memory, so a larger one is simply sent. */
const LARGEST_HASHED = 200e6;

export class Upload {
  /** This holds the ids of the photos that were added. */
  added = [];
  skipped = 0;
  /** This holds `{path, message}` for each file that was refused. */
  failures = [];
  /** This is the error that ended the run early, unless `stop` ended it. */
  error = null;
  #controller;

  constructor(collection, files, metadata) {
    Object.assign(this, { collection, metadata, total: files.length, waiting: files.toReversed() });
  }

  get finished() {
    return this.added.length + this.skipped + this.failures.length;
  }

  stop() {
    this.#controller.abort();
  }

  /** Sends what is waiting. After a stop or an error, another call goes on from there. */
  async run(onProgress) {
    this.error = null;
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

  async #send({ path, file }, signal) {
    const reply = (await isStored(this.collection, file, signal))
      ? { unchanged: true }
      : await api.addNew(this.collection, file, path, this.metadata, signal);
    if (reply.unchanged) this.skipped += 1;
    else this.added.push(reply.id);
  }
}

/** This spares an upload. Browsers hash only on localhost and under HTTPS; elsewhere the server compares. */
async function isStored(collection, file, signal) {
  if (!crypto.subtle || file.size > LARGEST_HASHED) return false;
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  const hash = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    return (await api.list(collection, { filter: JSON.stringify({ content_hash: hash }) }, signal)).count > 0;
  } catch (error) {
    if (error.status !== 404) throw error;
    return false;
  }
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
