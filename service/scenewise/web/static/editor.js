// The editor of one photo's alt text.

import * as api from "./api.js";
import { copyButton } from "./clipboard.js";
import { button, el, fill } from "./dom.js";
import { fileName } from "./format.js";
import { confidenceBadge } from "./legend.js";
import { library } from "./library.js";
import { preview } from "./previews.js";
import { guardLeaving } from "./tasks.js";

/** Unsaved text is kept here by collection and id, and is shown again when its photo is. */
const drafts = new Map();

export const guardDrafts = () => guardLeaving(() => drafts.size);

/** `onEnter` is called once Enter has saved. The editor follows other editors until `signal` aborts. */
export function captionEditor(collection, photo, signal, onEnter) {
  const key = `${collection}/${photo.id}`;
  const field = el("textarea", { rows: 2, dir: "auto", "aria-label": `Alt text of ${fileName(photo.id)}` });
  const state = el("span", { role: "status" });
  const problem = el("p", { class: "problem", role: "alert" });
  const suggestions = el("div", { class: "row" });
  const saveButton = button("", save);
  const restoreButton = button("Restore", restore, {
    class: "quiet",
    title: "Go back to the model's caption",
  });
  const text = () => field.value.replace(/\s+/g, " ").trim();

  function refresh() {
    const changed = field.value !== photo.caption;
    if (changed) drafts.set(key, field.value);
    else drafts.delete(key);
    saveButton.textContent = changed || photo.caption_edited ? "Save" : "Approve";
    saveButton.classList.toggle("primary", changed);
    restoreButton.hidden = !photo.caption_edited;
    const [kind, wording] = changed ? ["low", "Not saved"] : ["good", "Reviewed"];
    const badge =
      changed || photo.caption_edited
        ? el("span", { class: `badge ${kind}` }, wording)
        : confidenceBadge(photo.confidence);
    if (badge.textContent !== state.textContent) fill(state, badge);
  }

  /** Resolves to whether `work` succeeded. */
  async function attempt(work) {
    fill(problem);
    try {
      await work();
      return true;
    } catch (error) {
      fill(problem, error.message);
      return false;
    }
  }

  const store = (caption) =>
    attempt(async () => {
      const sent = field.value;
      const outcome = await api.setCaption(collection, photo, caption);
      photo = outcome.photo;
      if (!outcome.saved) {
        refresh();
        throw new Error(`Someone else has changed this to “${photo.caption}”. Save again to replace it.`);
      }
      if (field.value === sent) field.value = photo.caption;
      fill(suggestions);
      refresh();
      library.dispatchEvent(new CustomEvent("caption", { detail: { collection, photo } }));
    });

  function save() {
    return store(text());
  }

  async function restore() {
    if (await store(null)) field.focus();
  }

  function use(caption) {
    field.value = caption;
    field.focus();
    refresh();
  }

  async function suggest() {
    fill(suggestions, el("span", { class: "muted" }, "Thinking of other wordings…"));
    let candidates = [];
    await attempt(async () => {
      ({ candidates } = await api.captions(await preview(collection, photo.id), { candidates: 3 }));
    });
    fill(
      suggestions,
      candidates.map(({ caption }) => button(caption, () => use(caption), { class: "chip" })),
    );
  }

  function follow({ detail }) {
    if (detail.collection !== collection || detail.photo.id !== photo.id || detail.photo === photo) return;
    photo = detail.photo;
    field.value = photo.caption;
    refresh();
  }

  field.value = drafts.get(key) ?? photo.caption;
  field.oninput = refresh;
  field.onkeydown = async (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if ((await save()) && document.activeElement === field) onEnter?.();
  };
  library.addEventListener("caption", follow, { signal });
  refresh();
  const actions = [
    restoreButton,
    button("Suggest", suggest, { class: "quiet" }),
    copyButton(text),
    saveButton,
  ];
  const line = el("div", { class: "row spread" }, state, el("div", { class: "row actions" }, actions));
  return el("div", { class: "editor" }, field, line, suggestions, problem);
}
