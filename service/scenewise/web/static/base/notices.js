// Empty, loading and error states are shown here, and so are toasts and questions.

import { button, byId, el, fill, row } from "./dom.js";
import { wasAborted } from "./tasks.js";

export const notice = (title, text, ...actions) =>
  el("div", { class: "notice" }, el("h2", {}, title), el("p", {}, text), row(actions));

export const loading = (text) => el("p", { class: "loading", role: "status" }, text);

/** Returns a `catch` handler that shows the error in `place`, unless the work was cancelled. */
export const showFailure = (place, title, retry) => (error) => {
  if (wasAborted(error)) return;
  const shown = notice(title, error.message, retry && button("Try again", retry));
  shown.classList.add("failure");
  shown.setAttribute("role", "alert");
  fill(place, shown);
};

let fading;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => byId("toast").replaceChildren(), 6000);
}

/** `choices` maps each button's text to its class. Resolves to the chosen text, or to "" for Cancel. */
export function ask(title, text, choices) {
  const dialog = byId("question");
  const choice = ([label, kind]) => button(label, () => dialog.close(label), { class: kind });
  byId("question-title").textContent = title;
  byId("question-text").textContent = text;
  fill(
    byId("question-choices"),
    button("Cancel", () => dialog.close()),
    Object.entries(choices).map(choice),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
