// Pictures are fetched by script, since an <img> cannot send the key. The latest previews stay in memory.

import * as api from "./api.js";
import { el } from "./dom.js";
import { sleep, wasAborted } from "./tasks.js";

const MOST_KEPT = 600;
/** A tile that is scrolled past within this time costs no request. */
const SETTLE_MILLISECONDS = 60;
const kept = new Map();

export async function preview(collection, id, signal) {
  const key = `${collection}/${id}`;
  let blob = kept.get(key);
  if (!blob) {
    await sleep(SETTLE_MILLISECONDS, signal);
    blob = await api.preview(collection, id, signal);
  }
  kept.delete(key);
  kept.set(key, blob);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return blob;
}

/** Resolves to an <img>, or to null where this browser cannot show the file. */
export function imageOf(blob) {
  return new Promise((resolve) => {
    const image = el("img", { alt: "", draggable: "false", src: URL.createObjectURL(blob) });
    image.onload = image.onerror = (event) => {
      URL.revokeObjectURL(image.src);
      resolve(event.type === "load" ? image : null);
    };
  });
}

/** This is `imageOf` for an original. Chromium ignores a WebP's EXIF orientation, which would misplace boxes. */
export async function uprightImageOf(file) {
  const head = String.fromCharCode(...new Uint8Array(await file.slice(0, 21).arrayBuffer()));
  const isWebpWithExif = head.slice(8, 16) === "WEBPVP8X" && head.charCodeAt(20) & 0x08;
  return isWebpWithExif ? null : imageOf(file);
}

/** Returns a frame that is filled when the preview arrives. */
export function thumbnail(collection, id, signal) {
  const frame = el("span", { class: "thumbnail" });
  preview(collection, id, signal)
    .then(imageOf)
    .then((image) => frame.append(image ?? "No preview"))
    .catch((error) => wasAborted(error) || frame.append("No preview"));
  return frame;
}
