// Pictures are fetched by script, since an <img> cannot send the key. The latest previews stay in memory.

import { el, fill } from "../base/dom.js";
import { sleep, wasAborted } from "../base/tasks.js";
import * as api from "../server/api.js";

const MOST_KEPT = 600;
/** A tile that is scrolled past within this time costs no request. */
const SETTLE_MILLISECONDS = 60;
/** This maps the hash of a file to its preview, so a file that is edited gets a new one. */
const kept = new Map();

/** Resolves to an <img>, or to null. */
export async function previewImage(collection, id, signal) {
  const hash = collection.photo(id).content_hash;
  let blob = kept.get(hash);
  if (!blob) {
    await sleep(SETTLE_MILLISECONDS, signal);
    blob = await api.preview(collection.name, id, hash, signal);
  }
  kept.delete(hash);
  kept.set(hash, blob);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return imageOf(blob);
}

/** Resolves to an <img>, or to null where this browser cannot show the file. */
function imageOf(blob) {
  return new Promise((resolve) => {
    const image = el("img", { alt: "", draggable: "false", src: URL.createObjectURL(blob) });
    image.onload = image.onerror = (event) => {
      URL.revokeObjectURL(image.src);
      resolve(event.type === "load" ? image : null);
    };
  });
}

/** This is `imageOf` for an original. Chromium ignores a WebP's EXIF orientation, which misplaces boxes. */
export async function uprightImageOf(file) {
  const head = String.fromCharCode(...new Uint8Array(await file.slice(0, 21).arrayBuffer()));
  const isWebpWithExif = head.slice(8, 16) === "WEBPVP8X" && head.charCodeAt(20) & 0x08;
  return isWebpWithExif ? null : imageOf(file);
}

/** Returns a frame that shows the photo's preview, and follows its file until `signal` aborts. */
export function thumbnail(collection, id, signal) {
  const frame = el("span", { class: "thumbnail" });
  let shown;

  async function draw({ content_hash, missing }) {
    const wanted = (shown = `${content_hash} ${missing}`);
    try {
      const image = await previewImage(collection, id, signal);
      const badge = missing && el("span", { class: "badge low" }, "File missing");
      if (shown === wanted) fill(frame, image ?? "No preview", badge);
    } catch (error) {
      if (wasAborted(error) || shown !== wanted) return;
      shown = null;
      fill(frame, "No preview");
    }
  }

  collection.watch(id, (photo) => shown === `${photo.content_hash} ${photo.missing}` || draw(photo), signal);
  return frame;
}
