// The search form, and the chips that show what is being searched for.

import { button, byId, el, fill, isTyping, options } from "../base/dom.js";
import { conditions, orderOf } from "../state/filters.js";
import { change, go, route } from "../state/route.js";

const TYPING_MILLISECONDS = 180;
const form = byId("search-form");
const fields = [...form.querySelectorAll("input")];
/** This is the timer of what has been typed but is not in the address yet. */
let typing = null;
/** The first letters in a field make a step in the history, and later ones amend it: `{field, hash}`. */
let amending = null;

export function showForm() {
  const { params } = route();
  byId("order").value = orderOf(params);
  byId("order").hidden = Boolean(params.q || params.like);
  if (typing) return;
  for (const field of fields) {
    if (field.value.trim() !== (params[field.name] ?? "")) field.value = params[field.name] ?? "";
  }
}

function chip([text, removal]) {
  const attributes = { class: "chip removable", "aria-label": `Remove: ${text}` };
  return button(el("span", {}, text), () => change(removal), attributes);
}

/** `feed` is that of the address, if it has loaded. It says how the server understood the query. */
export function showChips(feed) {
  const parts = feed?.summary.interpretation?.parts ?? [];
  fill(
    byId("chips"),
    parts.map(({ label, removed }) => chip([label, { q: removed }])),
    conditions(route().params).map(chip),
    parts.length > 0 && button("Take my words as typed", () => change({ literal: "1" }), { class: "quiet" }),
  );
}

export function showSuggestions({ labels, fields }) {
  for (const [list, values] of Object.entries({ labels, fields })) {
    if (byId(list).children.length !== values.size) fill(byId(list), options([...values].sort()));
  }
}

function stopTyping() {
  clearTimeout(typing);
  typing = null;
}

function submit(field) {
  stopTyping();
  const { params } = route();
  const values = Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()]));
  if (fields.every(({ name }) => values[name] === (params[name] ?? ""))) return;
  // What was asked of the last query does not carry over to a new one.
  const isNew = values.q !== (params.q ?? "");
  const replace = amending?.field === field && amending.hash === location.hash;
  change({ ...values, ...(isNew && { like: "", literal: "" }) }, { replace });
  amending = { field, hash: location.hash };
}

function finish(field) {
  if (typing) submit(field);
  amending = null;
}

/** `toResults` moves the focus to the first photo. */
export function startForm(toResults) {
  form.oninput = ({ target }) => {
    stopTyping();
    typing = setTimeout(() => submit(target), TYPING_MILLISECONDS);
  };
  form.addEventListener("focusout", ({ target }) => finish(target));
  form.onkeydown = (event) => {
    if (event.isComposing || !fields.includes(event.target)) return;
    if (event.key === "ArrowDown" && event.target === byId("query")) toResults();
    else if (event.key !== "Enter") return;
    event.preventDefault();
    finish(event.target);
    if (matchMedia("(pointer: coarse)").matches) event.target.blur(); // Puts the phone's keyboard away.
  };
  addEventListener("popstate", stopTyping);
  byId("filters-toggle").onclick = ({ currentTarget }) => {
    currentTarget.setAttribute("aria-expanded", !byId("filters").toggleAttribute("hidden"));
  };
  byId("order").onchange = ({ target }) => change({ order: target.value });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || isTyping(event) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    go("search", route().params);
    byId("query").focus();
    byId("query").select();
  });
}
