// A whole collection's alt text is saved as a file. The server writes it, in CSV or JSON Lines.

import * as api from "./api.js";
import { el } from "./dom.js";

export async function exportCaptions(collection, format) {
  const href = URL.createObjectURL(await api.altText(collection, format));
  el("a", { href, download: `${collection}-alt-text.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
