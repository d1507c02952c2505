// A detailed caption is written for each doubtful one. It waits in its editor until a person has checked it.

import { byId, keepingFocus } from "../base/dom.js";
import { counted, number, sentences } from "../base/format.js";
import { wasAborted } from "../base/tasks.js";
import { WRITING } from "../parts/editor.js";
import { DOUBTFUL_BELOW } from "../parts/legend.js";
import * as api from "../server/api.js";
import { listing, UNREVIEWED } from "../state/feed.js";
import { currentCollection } from "../state/library.js";

/** These statuses concern one photo. Any other error would hit every photo, so it ends the run. */
const PHOTO_FAULTS = [400, 404];
const [panel, text, bar, stop] = ["", "-text", "-progress", "-stop"].map((part) => byId(`detailing${part}`));
/** This is the latest run: `{collection, controller}`. */
let run = null;

export function showDetailing(collection) {
  panel.hidden = run?.collection !== collection;
}

const needsDetail = (collection, id) => !collection.photo(id).caption_edited && !collection.drafts.has(id);

async function doubtfulIds(collection, signal) {
  const feed = listing(collection, { order: "confidence", filter: UNREVIEWED, limit: 200 });
  const isDoubtful = ({ id }) => collection.photo(id).confidence < DOUBTFUL_BELOW;
  while (!feed.done && feed.items.every(isDoubtful)) await feed.more(signal);
  return feed.items.filter(isDoubtful).map(({ id }) => id);
}

/** Resolves to whether a caption was offered. A person may have dealt with the photo meanwhile. */
async function offer(collection, id, signal) {
  if (!needsDetail(collection, id)) return false;
  try {
    const reply = await api.caption(collection.name, id, { style: "detailed" }, signal);
    if (!needsDetail(collection, id)) return false;
    collection.setText(id, reply.caption, reply);
    return true;
  } catch (error) {
    if (!PHOTO_FAULTS.includes(error.status)) throw error;
    return false;
  }
}

async function detailAll(collection, signal) {
  let [offered, problem] = [0, null];
  try {
    const ids = (await doubtfulIds(collection, signal)).filter((id) => needsDetail(collection, id));
    if (!ids.length) return "No doubtful caption is waiting for a detailed one.";
    for (const [done, id] of ids.entries()) {
      Object.assign(bar, { max: ids.length, value: done });
      text.textContent = `${number(done)} of ${counted(ids.length, "photo")}. ${done ? "" : WRITING}`;
      offered += await offer(collection, id, signal);
    }
  } catch (error) {
    problem = wasAborted(error) ? "Stopped." : error.message;
  }
  return sentences(
    problem,
    `${counted(offered, "detailed caption waits", "detailed captions wait")} to be checked and saved.`,
  );
}

export function startDetailing() {
  stop.onclick = () => run.controller.abort();
  byId("detail-doubtful").onclick = async () => {
    run?.controller.abort();
    const current = (run = { collection: currentCollection(), controller: new AbortController() });
    panel.hidden = bar.hidden = stop.hidden = false;
    bar.removeAttribute("value");
    text.textContent = "Finding the doubtful captions…";
    text.ariaLive = "off"; // Only the outcome is read aloud.
    const outcome = await detailAll(current.collection, current.controller.signal);
    if (run !== current) return;
    keepingFocus(panel, () => (bar.hidden = stop.hidden = true));
    text.ariaLive = "polite";
    text.textContent = outcome;
  };
}
