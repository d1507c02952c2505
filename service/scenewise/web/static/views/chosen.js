// The files that wait to be added are listed here, by the folder that they came in.

import { button, byId, el, fill, keepingFocus, say } from "../base/dom.js";
import { counted } from "../base/format.js";

const LOOSE = "Single files";
const byName = new Intl.Collator(undefined, { numeric: true });
const list = byId("add-list");
const invitation = byId("add-chosen").textContent;
/** This maps a folder's name to `{files, element}`, where `files` maps a file's identity to it. */
const groups = new Map();

const identity = ({ path, file }) => `${path} ${file.size} ${file.lastModified}`;
const folderOf = ({ path }) => (path.includes("/") ? path.split("/")[0] : LOOSE);
const sendable = (files) => [...files.values()].filter(({ cause }) => !cause);
const allSendable = () => [...groups.values()].flatMap(({ files }) => sendable(files));

const takeOutButton = (name, onclick) =>
  button("×", onclick, { class: "quiet icon", title: "Take out", "aria-label": `Take out ${name}` });

export function addToChosen(given) {
  for (const one of given.toSorted((a, b) => byName.compare(a.path, b.path))) {
    if (!groups.has(folderOf(one))) groups.set(folderOf(one), newGroup(folderOf(one)));
    groups.get(folderOf(one)).files.set(identity(one), one);
  }
  for (const group of groups.values()) group.listFiles();
  showCounts();
}

/** Returns the files to send, and empties the list. */
export function takeChosen() {
  const files = allSendable();
  for (const group of groups.values()) group.files.clear();
  showCounts();
  return files;
}

/** A folder may hold many thousands of files, so they are listed only while it is open. */
function newGroup(name) {
  const files = new Map();
  const [amount, items] = [el("span", { class: "muted" }), el("ul", { class: "file-list" })];
  const details = el(
    "details",
    { ontoggle: listFiles },
    el("summary", {}, el("bdi", {}, name), " ", amount),
    items,
  );
  const takeOutAll = () => {
    files.clear();
    showCounts();
  };

  function fileItem([key, { path, cause }]) {
    const takeOut = () => {
      files.delete(key);
      const neighbour = item.nextSibling ?? item.previousSibling;
      (neighbour?.querySelector("button") ?? details.firstChild).focus();
      item.remove();
      showCounts();
    };
    const end = cause
      ? el("span", { class: "muted" }, `Passed over. ${cause}`)
      : takeOutButton(path, takeOut);
    const item = el("li", {}, el("bdi", {}, path), end);
    return item;
  }

  function listFiles() {
    fill(items);
    if (details.open) for (const entry of files) items.append(fileItem(entry));
  }

  details.open = name === LOOSE;
  const element = list.appendChild(el("li", { class: "card" }, details, takeOutButton(name, takeOutAll)));
  return { files, element, amount, listFiles };
}

function showCounts() {
  for (const [name, { files, element, amount }] of groups) {
    const passed = files.size - sendable(files).length;
    say(
      amount,
      counted(files.size - passed, "photo") + (passed ? `, ${counted(passed, "file")} passed over` : ""),
    );
    if (files.size) continue;
    groups.delete(name);
    keepingFocus(list, () => element.remove());
  }
  const count = allSendable().length;
  say(byId("add-chosen"), count ? `${counted(count, "photo")} chosen` : invitation);
  Object.assign(byId("add-start"), {
    disabled: !count,
    textContent: count ? `Add ${counted(count, "photo")}` : "Add",
  });
}
