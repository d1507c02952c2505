// A part of the page that is drawn from one request about the current collection is kept up to date here.

import { fill } from "../base/dom.js";
import { loading, showFailure } from "../base/notices.js";
import { latestOnly, oneAtATime } from "../base/tasks.js";
import { currentCollection } from "../state/library.js";

/**
 * Returns a function that fills `place` with `draw(await read(collection), collection, signal)`.
 * It reads only if `stamp(collection)` has changed, and draws only if the reply has.
 */
export function following(place, { read, draw, failure, stamp = ({ version }) => version }) {
  const restart = latestOnly();
  let shown = {};

  const show = oneAtATime(async () => {
    const collection = currentCollection();
    if (!collection) return;
    if (shown.collection !== collection) {
      shown = { collection };
      fill(place, loading("Loading…"));
    }
    if (shown.stamp === stamp(collection)) return;
    shown.stamp = stamp(collection);
    try {
      const reply = await read(collection);
      if (shown.reply === JSON.stringify(reply) || collection !== currentCollection()) return;
      shown.reply = JSON.stringify(reply);
      fill(place, draw(reply, collection, restart()));
    } catch (error) {
      shown = {};
      showFailure(place, failure, show)(error);
    }
  });
  return show;
}
