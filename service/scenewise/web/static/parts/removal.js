// Photos and collections are removed here, once the user has confirmed what that loses.

import { counted, fileName, number, sentences } from "../base/format.js";
import { ask, toast } from "../base/notices.js";
import * as api from "../server/api.js";
import { library, refreshLibrary } from "../state/library.js";

const MOST_IDS = 1000;
const FOR_GOOD = "This cannot be undone.";

/** Resolves to whether `remove` removed anything. It resolves to a message if it did. */
async function reporting(remove) {
  const outcome = await remove().catch((error) => toast(`The removal failed. ${error.message}`));
  if (outcome) toast(outcome);
  await refreshLibrary();
  return Boolean(outcome);
}

async function deleteAll(collection, ids, dryRun) {
  const sums = { matched: 0, edited: 0, files: 0 };
  for (let at = 0; at < ids.length; at += MOST_IDS) {
    const some = ids.slice(at, at + MOST_IDS);
    const reply = await api.deletePhotos(collection.name, some, dryRun);
    if (!dryRun) collection.forget(some);
    for (const name of Object.keys(sums)) sums[name] += reply[name];
  }
  return sums;
}

/** Resolves to whether they were removed. */
export const removePhotos = (collection, ids) =>
  reporting(async () => {
    const { matched, edited, files } = await deleteAll(collection, ids, true);
    const what = ids.length === 1 ? fileName(ids[0]) : counted(matched, "photo");
    const loss = sentences(
      edited &&
        `The alt text that a person wrote or approved for ${counted(edited, "photo")} is deleted too.`,
      files && `Later scans leave out ${counted(files, "file")} of the folder. No file is deleted.`,
      FOR_GOOD,
    );
    if (!(await ask(`Remove ${what} from ${collection.name}?`, loss, { Remove: "danger" }))) return null;
    await deleteAll(collection, ids, false);
    return `Removed ${what}.`;
  });

export const removeCollection = ({ name, count, drafts }) =>
  reporting(async () => {
    const loss = sentences(
      `Every photo in it (${number(count)}) goes, with all the alt text that people wrote.`,
      FOR_GOOD,
      library.folder?.collection === name && "The folder's files stay, so the server will index them afresh.",
    );
    if (!(await ask(`Remove the collection ${name}?`, loss, { Remove: "danger" }))) return null;
    await api.deleteCollection(name);
    drafts.clear();
    return `Removed the collection ${name}.`;
  });
