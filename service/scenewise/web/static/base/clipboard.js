// Text is copied to the clipboard here.

import { button, el } from "./dom.js";

export function copyButton(text) {
  const control = button("Copy", copy, { class: "quiet", "aria-live": "polite" });

  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      control.textContent = "Copied";
    } catch {
      control.textContent = copyBySelection() ? "Copied" : "Not copied";
    }
    setTimeout(() => (control.textContent = "Copy"), 1500);
  }

  // A page that comes over plain HTTP from another machine has no navigator.clipboard.
  function copyBySelection() {
    const field = el("textarea", { class: "unseen", readonly: "" }, text());
    control.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    control.focus();
    return copied;
  }

  return control;
}
