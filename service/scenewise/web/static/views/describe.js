// The Describe view: one photo, with its caption, objects and relations.

import { copyButton } from "../base/clipboard.js";
import { byId, el, fill, section } from "../base/dom.js";
import { loading, showFailure } from "../base/notices.js";
import { latestOnly } from "../base/tasks.js";
import { WRITING } from "../parts/editor.js";
import { namesPart, textPart } from "../parts/facts.js";
import { Figure } from "../parts/figure.js";
import { attendedCaption, confidenceBadge, sceneLegend } from "../parts/legend.js";
import { uprightImageOf } from "../parts/pictures.js";
import * as api from "../server/api.js";
import { currentCollection } from "../state/library.js";

const SHORT_WORDS = 8;
const choices = byId("describe-options");
const words = byId("describe-words");
const parts = byId("describe-parts");
const notices = byId("describe-notice");
const restart = latestOnly();
let current;

function chosenParams() {
  const { detailed, context, neutral, short } = choices.elements;
  return {
    ...(detailed.checked
      ? { style: "detailed", context: context.value.trim() }
      : { attention: true, candidates: 3 }),
    ...(neutral.checked && { people: "neutral" }),
    ...(short.checked && { max_words: SHORT_WORDS }),
  };
}

export async function describe(file) {
  const [signal, params] = [restart(), chosenParams()];
  byId("describe-context").hidden = !params.style;
  if (current?.file !== file) {
    current = { file };
    fill(byId("describe-stage"));
  }
  current.scene = null;
  showResult(true);
  fill(notices);
  fill(parts);
  fill(words, loading(params.style ? WRITING : "Looking at the photo…"));
  try {
    const figure = current.figure ?? (await figureOf(file, signal));
    signal.throwIfAborted();
    current.figure = figure;
    fill(byId("describe-stage"), figure.element);
    current.scene = await api.scene(file, params, signal);
    show(current);
  } catch (error) {
    if (signal.aborted) return;
    const hopeless = [400, 413].includes(error.status);
    // The options stay within reach, since another choice may work.
    showResult(Boolean(current.figure) && !hopeless);
    const place = byId("describe-result").hidden ? notices : words;
    showFailure(place, `${file.name} could not be described`, !hopeless && (() => describe(file)))(error);
  }
}

/** The server draws what the browser cannot, such as HEIC and TIFF. */
async function figureOf(file, signal) {
  const image = await uprightImageOf(file);
  if (image) return new Figure(image, { width: image.naturalWidth, height: image.naturalHeight });
  const rendition = await api.rendition(file, signal);
  return new Figure(el("img", { alt: "", src: rendition.uri }), rendition);
}

function showResult(shown) {
  byId("describe-drop").hidden = shown;
  byId("describe-result").hidden = byId("describe-another").hidden = !shown;
}

/** The tags and the text lead to searches of the current collection, so they are drawn again for another. */
export function showDescribe(collection) {
  if (current?.scene && current.collection !== collection) show(current);
}

function show({ figure, scene }) {
  current.collection = currentCollection();
  figure.setScene(scene);
  const others = scene.candidates.slice(1).map(({ caption }) =>
    el(
      "li",
      { class: "row spread" },
      el("span", {}, caption),
      copyButton(() => caption),
    ),
  );
  const announced = el("p", { class: "unseen", role: "status" });
  fill(
    words,
    scene.attention?.length ? attendedCaption(figure, scene) : el("p", { class: "caption" }, scene.caption),
    el(
      "div",
      { class: "row spread" },
      confidenceBadge(scene),
      copyButton(() => scene.caption),
    ),
    announced,
  );
  fill(
    parts,
    namesPart(scene),
    textPart(scene),
    sceneLegend(figure, scene),
    others.length > 0 && section("Other wordings", el("ul", { class: "wordings" }, others)),
  );
  // A screen reader speaks only what changes in a region that is already there.
  setTimeout(() => (announced.textContent = `Caption: ${scene.caption}`), 100);
}

export function startDescribe() {
  const input = byId("describe-file");
  byId("describe-choose").onclick = byId("describe-another").onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) describe(input.files[0]);
    input.value = "";
  };
  choices.onchange = () => describe(current.file);
  choices.onsubmit = (event) => event.preventDefault();
}
