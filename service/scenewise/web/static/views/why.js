// This says in words why a search gave a photo.

import { el, fill, row, section } from "../base/dom.js";
import { loading, showFailure } from "../base/notices.js";
import { objectChip } from "../parts/legend.js";
import * as api from "../server/api.js";

/** An object is named as the reason only where it scores this much more than the whole photo. */
const STANDS_OUT = 0.01;
const STRENGTHS = {
  exact:
    "The main words of your search are all in its name, folder, title, description, keywords, people, " +
    "place, metadata, edited alt text or the text in it.",
  strong: "It is a strong match.",
  likely: "It is a likely match.",
  weak: "It is not a match, only one of the closest photos.",
};

/** `query` is the text that was searched for. The objects are scored once `settled` resolves. */
export function whyPart({ collection, photo, figure, hit, query, settled, signal }) {
  const objectsPart = el("div", { class: "stack" });

  async function ask() {
    fill(objectsPart, loading("Comparing its parts with your words…"));
    await settled;
    const [best] = await api.explain(collection.name, photo.id, query, signal);
    const index = photo.objects.findIndex(
      ({ label, box }) => label === best?.label && String(box) === String(best.box),
    );
    if (index < 0 || best.score <= hit.score + STANDS_OUT)
      return fill(objectsPart, "The photo matched as a whole.");
    const chip = objectChip(figure, photo.objects, index);
    fill(objectsPart, row(el("span", {}, "Its closest object to “", el("bdi", {}, query), "”:"), chip));
  }

  const tryAsking = () => ask().catch(showFailure(objectsPart, "No explanation", tryAsking));
  const isByContent = ["strong", "likely"].includes(hit.strength);
  if (isByContent) tryAsking();
  const why = el("div", { class: "why" }, el("p", {}, STRENGTHS[hit.strength]), isByContent && objectsPart);
  return section(hit.strength === "weak" ? "Why it is shown" : "Why it matched", why);
}
