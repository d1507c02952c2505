// Elements are made here. A string always becomes a text node, so nothing from a photo is ever read as HTML.

export const byId = (id) => document.getElementById(id);

/** Replaces the children. Falsy ones are left out. */
export function fill(parent, ...children) {
  keepingFocus(parent, () => parent.replaceChildren(...children.flat().filter(Boolean)));
  return parent;
}

/** If `change` takes the focused control away, the focus goes to one of the same name, or outwards. */
export function keepingFocus(parent, change) {
  const focused = document.activeElement;
  const wasInside = parent.contains(focused);
  change();
  if (!wasInside) return;
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  const nameOf = (control) => control.getAttribute("aria-label") ?? control.textContent;
  const twins = [...parent.querySelectorAll(focused.localName)].filter(
    (one) => nameOf(one) === nameOf(focused),
  );
  const next = [focused, ...twins, parent.closest("[tabindex]")].find((one) => one?.checkVisibility());
  next?.focus({ preventScroll: true });
}

/** Text that has not changed is left alone, or a screen reader would say it again. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export const el = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const button = (text, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, text);

export const row = (...children) => el("div", { class: "row" }, ...children);

export const section = (title, ...children) => el("div", { class: "part" }, el("h2", {}, title), ...children);

export const options = (values) => [...values].map((value) => el("option", { value }));

/** Sets CSS variables. The Content-Security-Policy forbids a style attribute, but not this. */
export function styled(element, variables) {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, value);
  return element;
}

export const isTyping = (event) => event.target.matches("textarea, select, input:not([type=checkbox])");
