// Empty, loading and error states are shown here, and so are toasts.

import { button, byId, el } from "./dom.js";
import { wasAborted } from "./tasks.js";

export const notice = (title, text, ...actions) =>
  el(
    "div",
    { class: "notice" },
    el("h2", {}, title),
    el("p", {}, text),
    el("div", { class: "row" }, actions),
  );

export const loading = (text) => el("p", { class: "loading", role: "status" }, text);

/** Returns a `catch` handler that shows the error in `place`, unless the work was cancelled. */
export const showFailure = (place, title, retry) => (error) => {
  if (wasAborted(error)) return;
  const shown = notice(title, error.message, retry && button("Try again", retry));
  shown.classList.add("failure");
  shown.setAttribute("role", "alert");
  place.replaceChildren(shown);
};

let fading;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => byId("toast").replaceChildren(), 6000);
}
