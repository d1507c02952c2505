// A whole collection's alt text is saved as a file. The server writes it, in CSV or JSON Lines.

import { byId, el } from "../base/dom.js";
import { counted, fileName, sentences } from "../base/format.js";
import { ask, toast } from "../base/notices.js";
import * as api from "../server/api.js";
import { tidy } from "../state/collection.js";
import { currentCollection } from "../state/library.js";

const MOST_NAMED = 3;
const SAVE_FIRST = "Save and export";

/** Resolves to whether to go on. Only typed text is saved: a detailed caption may be unread. */
async function settleDrafts(collection) {
  const drafts = [...collection.drafts];
  if (!drafts.length) return true;
  const typed = drafts.filter(([, { text, offer }]) => !offer && tidy(text));
  const others = drafts.length - typed.length;
  const names = drafts.slice(0, MOST_NAMED).map(([id]) => fileName(id));
  if (drafts.length > MOST_NAMED) names.push(counted(drafts.length - MOST_NAMED, "other"));
  const choice = await ask(
    `${counted(drafts.length, "caption is", "captions are")} not saved`,
    sentences(
      `An export would lack the new text of ${new Intl.ListFormat("en-GB").format(names)}.`,
      others &&
        `${counted(others, "detailed or empty one has", "detailed or empty ones have")} to be saved by hand.`,
    ),
    { "Export anyway": "", ...(typed.length && { [SAVE_FIRST]: "primary" }) },
  );
  for (const [id, { text }] of choice === SAVE_FIRST ? typed : []) {
    await collection.save(id, tidy(text)).catch((error) => {
      throw new Error(`${fileName(id)}: ${error.message}`);
    });
  }
  return Boolean(choice);
}

async function exportCaptions(collection, format) {
  if (!(await settleDrafts(collection))) return;
  toast("Exporting…");
  const href = URL.createObjectURL(await api.altText(collection.name, format));
  el("a", { href, download: `${collection.name}-alt-text.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  toast(`Exported the alt text of ${collection.name}.`);
}

export function startExport() {
  let exporting = null;
  for (const control of byId("review-tools").querySelectorAll("button[value]")) {
    control.onclick = () => {
      exporting ??= exportCaptions(currentCollection(), control.value)
        .catch((error) => toast(`Nothing was exported. ${error.message}`))
        .finally(() => (exporting = null));
    };
  }
}
