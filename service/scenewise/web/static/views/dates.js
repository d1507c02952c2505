// The Dates view: each year's months, which lead to their photos.

import { byId, el } from "../base/dom.js";
import { counted, dateInWords } from "../base/format.js";
import { noPhotos } from "../parts/empty.js";
import { following } from "../parts/following.js";
import { thumbnail } from "../parts/pictures.js";
import * as api from "../server/api.js";
import { listing } from "../state/feed.js";
import { filterOf } from "../state/filters.js";
import { address } from "../state/route.js";

/** A cover is the latest of its photos. It is fetched only when it comes near the screen. */
function cover(collection, params, signal) {
  const frame = el("span", { class: "thumbnail" });
  const feed = listing(collection, { filter: filterOf(params), order: "taken", limit: 1 });
  const observer = new IntersectionObserver(
    async (entries) => {
      if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
      observer.disconnect();
      await feed.more(signal).catch(() => {}); // The link works without its cover.
      if (feed.items.length) frame.replaceWith(thumbnail(collection, feed.items[0].id, signal));
    },
    { rootMargin: "300px" },
  );
  observer.observe(frame);
  return frame;
}

function draw({ years, undated }, collection, signal) {
  const link = (params, ...content) =>
    el("a", { href: address("search", { in: collection.name, ...params }) }, ...content);
  const card = (name, count, params) =>
    el("li", {}, link(params, cover(collection, params, signal), el("b", {}, name), " ", amount(count)));
  const amount = (count) => el("span", { class: "muted" }, counted(count, "photo"));
  const group = (heading, cards) =>
    el("div", { class: "year" }, el("h2", {}, heading), el("ul", { class: "cards" }, cards));
  if (!years.length && !undated) return noPhotos();
  return [
    ...years.map(({ year, count, months }) =>
      group(
        [link({ taken: year }, year), " ", amount(count)],
        months.map(({ month, count }) => card(dateInWords(month), count, { taken: month })),
      ),
    ),
    undated > 0 && group("No date", card("With no date taken", undated, { undated: "1" })),
  ];
}

export const showDates = following(byId("dates-list"), {
  read: ({ name }) => api.dates(name),
  draw,
  failure: "The dates could not be loaded",
});
