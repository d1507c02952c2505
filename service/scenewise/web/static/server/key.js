// The API key is asked for, kept and forgotten here.

import { byId } from "../base/dom.js";

const NAME = "scenewise-key";
/** "Forget key" stores the time here for all tabs. A tab's key counts only while that time stays the same. */
const FORGOTTEN = "scenewise-forgotten";
const dialog = byId("key-dialog");
const form = dialog.querySelector("form");

/** A browser that blocks site data throws on any use of storage. The key then lasts until a reload. */
function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

const lastForgotten = () => withStorage(() => localStorage.getItem(FORGOTTEN)) ?? "";
const rememberedKey = () => withStorage(() => localStorage.getItem(NAME));

const tabsKey = withStorage(() => sessionStorage.getItem(NAME));
let key = tabsKey ?? rememberedKey();
let validSince = tabsKey ? (sessionStorage.getItem(FORGOTTEN) ?? "") : lastForgotten();
let asking = null;

export const currentKey = () => (validSince === lastForgotten() ? key : null);

export const isRemembered = () => key === rememberedKey();

function setKey(value, remember) {
  [key, validSince] = [value, lastForgotten()];
  withStorage(() => {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(NAME);
    if (key) (remember ? localStorage : sessionStorage).setItem(NAME, key);
    sessionStorage.setItem(FORGOTTEN, validSince);
  });
}

/** Resolves to whether a key was given. Calls that overlap share one dialog. */
export function askForKey(problem = "") {
  asking ??= new Promise((resolve) => {
    byId("key-refused").textContent = problem;
    dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      resolve(dialog.returnValue === "given");
    };
    dialog.showModal();
  });
  return asking;
}

/** Resolves to whether there is a new key to try in place of one that the server has refused. */
export async function replaceKey(refused) {
  if (currentKey() && currentKey() !== refused) return true;
  if (refused && currentKey()) setKey(null);
  return askForKey(refused ? "The server did not accept that key." : "");
}

export function forgetKey() {
  withStorage(() => localStorage.setItem(FORGOTTEN, Date.now()));
  setKey(null);
}

export function startKey() {
  addEventListener("storage", (event) => {
    if (event.key !== FORGOTTEN || !key) return;
    withStorage(() => sessionStorage.removeItem(NAME));
    location.reload();
  });
  form.onsubmit = (event) => {
    event.preventDefault();
    setKey(form.elements.key.value.trim(), form.elements.remember.checked);
    form.elements.key.value = "";
    dialog.close("given");
  };
}
