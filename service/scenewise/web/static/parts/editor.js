// The editor of one photo's alt text. Its text lives in the collection, so any two editors agree.

import { copyButton } from "../base/clipboard.js";
import { button, el, fill, row, say } from "../base/dom.js";
import { fileName } from "../base/format.js";
import { wasAborted } from "../base/tasks.js";
import * as api from "../server/api.js";
import { tidy } from "../state/collection.js";
import { library } from "../state/library.js";
import { confidenceBadge } from "./legend.js";

export const WRITING = "Writing a detailed caption… The first one waits for the server to fetch its model.";

const badge = (kind, wording) => el("span", { class: `badge ${kind}` }, wording);

function badgesOf(photo, draft) {
  if (photo.gone) return [badge("low", "No longer in the collection")];
  if (draft?.offer) return [badge("low", "Detailed, not saved"), confidenceBadge(draft.offer)];
  if (draft) return [badge("low", "Not saved")];
  if (!photo.caption_edited) return [confidenceBadge(photo)];
  return [badge("good", photo.caption ? "Reviewed" : "Decorative")];
}

/** `onEnter` is called once Enter has saved. The editor follows its photo until `signal` aborts. */
export function captionEditor(collection, id, signal, onEnter) {
  const field = el("textarea", { rows: 2, dir: "auto", "aria-label": `Alt text of ${fileName(id)}` });
  const state = el("span", { class: "row", role: "status" });
  const problem = el("p", { class: "problem", role: "alert" });
  const suggestions = row();
  const quiet = (text, title, onclick) => button(text, onclick, { class: "quiet writes", title });
  const undo = quiet("Undo", "Bring back the text that was replaced", () =>
    store(collection.replaced.get(id)),
  );
  const restore = quiet("Restore", "Go back to the model's caption", () => store(null));
  const decorative = quiet("Decorative", "Save empty alt text, for a picture that tells nothing", () =>
    store(""),
  );
  const saveButton = button("", save, { class: "writes" });
  let saving = Promise.resolve();

  function draw() {
    const [photo, draft, text] = [collection.photo(id), collection.drafts.get(id), collection.text(id)];
    const isDecorative = photo.caption_edited && !photo.caption;
    const focused = document.activeElement;
    if (field.value !== text) field.value = text;
    field.readOnly = !library.rights.writes;
    field.placeholder = isDecorative ? "Empty, so screen readers pass over this picture" : "";
    say(saveButton, draft || photo.caption_edited ? "Save" : "Approve");
    saveButton.classList.toggle("primary", Boolean(draft));
    undo.hidden = !collection.replaced.get(id);
    restore.hidden = !photo.caption_edited;
    decorative.hidden = isDecorative;
    if ([undo, restore, decorative].includes(focused) && focused.hidden) field.focus();
    const badges = badgesOf(photo, draft);
    if (badges.map((one) => one.textContent).join("") !== state.textContent) fill(state, badges);
  }

  /** Resolves to whether `work` succeeded. */
  async function attempt(work) {
    fill(problem);
    try {
      await work();
      return true;
    } catch (error) {
      if (!wasAborted(error)) fill(problem, error.message);
      return false;
    }
  }

  /** Saves go in turn, or the second would take the first for someone else's. */
  function store(caption) {
    fill(suggestions);
    return (saving = saving.then(() => attempt(() => collection.save(id, caption))));
  }

  async function save() {
    const text = tidy(field.value);
    if (text || !collection.photo(id).caption) return store(text);
    fill(problem, "Write a text, or choose Decorative if the picture needs none.");
    return false;
  }

  function use(caption) {
    collection.setText(id, caption);
    field.focus();
  }

  async function suggest(params, wait) {
    fill(suggestions, el("span", { class: "muted", role: "status" }, wait));
    let reply;
    await attempt(async () => (reply = await api.caption(collection.name, id, params, signal)));
    fill(suggestions);
    if (!reply) return;
    // A detailed caption goes straight into the field, unless that would replace what a person has typed.
    if (params.style && !collection.drafts.has(id)) return collection.setText(id, reply.caption, reply);
    fill(
      suggestions,
      reply.candidates.map(({ caption }) => button(caption, () => use(caption), { class: "chip" })),
    );
  }

  field.oninput = () => collection.setText(id, field.value);
  field.onkeydown = async (event) => {
    if (event.isComposing || field.readOnly) return;
    if (event.key === "Escape" && collection.drafts.has(id)) {
      event.preventDefault(); // An open photo stays open.
      fill(problem);
      collection.setText(id, collection.photo(id).caption);
    } else if (event.key === "Enter") {
      event.preventDefault();
      if ((await save()) && document.activeElement === field) onEnter?.();
    }
  };
  collection.watch(id, draw, signal);
  library.addEventListener("change", draw, { signal });
  const actions = [
    undo,
    restore,
    quiet("Suggest", "Offer other wordings", () => suggest({ candidates: 3 }, "Thinking of other wordings…")),
    quiet("Detailed", "Write a longer caption, to check and save", () =>
      suggest({ style: "detailed" }, WRITING),
    ),
    decorative,
    copyButton(() => tidy(field.value)),
  ];
  const line = el("div", { class: "row spread" }, state, saveButton);
  return el(
    "div",
    { class: "editor" },
    field,
    line,
    problem,
    el("div", { class: "row actions" }, actions),
    suggestions,
  );
}
