// The legend is beside a figure. Pointing at a word, by mouse, finger or keyboard, highlights its region.

import { button, el, row, section, styled } from "../base/dom.js";
import { colourOf } from "./figure.js";
import { percent } from "../base/format.js";

/** This is the server's bar for a quick caption. */
export const DOUBTFUL_BELOW = 0.5;
const SURE_FROM = 0.8;
const MOST_RELATIONS = 10;
const HINT = "Point at or tap a word to see where the model looked.";

/** Returns a button that calls `point(true)` while it is pointed at, and `point(false)` afterwards. */
function pointer(content, className, point) {
  const [on, off] = [() => point(true), () => point(false)];
  return button(content, on, {
    class: className,
    onmouseenter: on,
    onfocus: on,
    onmouseleave: off,
    onblur: off,
  });
}

const only = (objects, ...indexes) => objects.map((_, index) => Number(indexes.includes(index)));

export function objectChip(figure, objects, index) {
  const { label, score } = objects[index];
  const content = [label, score < DOUBTFUL_BELOW && el("small", {}, " perhaps")];
  const chip = pointer(content, "chip swatch", (on) =>
    figure.light(on ? { weights: only(objects, index) } : null),
  );
  return styled(chip, { colour: colourOf(index) });
}

export function sceneLegend(figure, { objects, relations }) {
  if (!objects.length)
    return [section("Objects", el("p", { class: "muted" }, "None that the detector knows."))];
  const relationChip = (relation) => {
    const { subject, predicate, object } = relation;
    const content = [objects[subject].label, " ", el("b", {}, predicate), " ", objects[object].label];
    const lit = { weights: only(objects, subject, object), relation };
    return pointer(content, "chip", (on) => figure.light(on ? lit : null));
  };
  const chips = objects.map((_, index) => objectChip(figure, objects, index));
  return [
    section("Objects", row(chips)),
    relations.length > 0 && section("Relations", row(relations.slice(0, MOST_RELATIONS).map(relationChip))),
  ];
}

export function attendedCaption(figure, { caption, attention, objects }) {
  const readout = el("p", { class: "readout muted", "aria-live": "polite" }, HINT);
  const words = caption.split(" ").flatMap((word, at) => {
    const weights = attention[at] ?? only(objects);
    const rest = Math.max(
      0,
      weights.reduce((left, weight) => left - weight, 1),
    );
    const shares = [["whole picture", rest], ...objects.map(({ label }, index) => [label, weights[index]])]
      .sort((a, b) => b[1] - a[1])
      .filter(([, share], rank) => rank === 0 || (rank < 3 && share >= 0.05))
      .map(([label, share]) => `${label} ${percent(share)}`);
    const point = (on) => {
      figure.light(on ? { weights, rest } : null);
      readout.textContent = on ? `Looked at: ${shares.join(", ")}` : HINT;
    };
    return [pointer(word, "word", point), " "];
  });
  return el("div", {}, el("p", { class: "caption" }, words), readout);
}

/** A reply says itself whether it is doubtful, since each style has its own bar. A stored photo does not. */
export function confidenceBadge({ confidence, doubtful = confidence < DOUBTFUL_BELOW }) {
  const word = doubtful ? "Doubtful" : confidence < SURE_FROM ? "Plausible" : "Confident";
  const title = `The estimated chance that nothing in the caption is false is ${percent(confidence)}.`;
  return el("span", { class: doubtful ? "badge low" : "badge", title }, word);
}
