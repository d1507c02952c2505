// The API key is asked for, kept and forgotten here.

import { byId } from "./dom.js";

const NAME = "scenewise-key";
const dialog = byId("key-dialog");
const form = dialog.querySelector("form");
const forget = byId("forget-key");

/** A browser that blocks site data throws on any use of storage. The key then lasts until a reload. */
function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

let key = withStorage(() => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME));
let asking = null;

export const currentKey = () => key;

function setKey(value, remember) {
  key = value;
  forget.hidden = !key;
  withStorage(() => {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(NAME);
    if (key) (remember ? localStorage : sessionStorage).setItem(NAME, key);
  });
}

/** Resolves to whether there is a new key to try. Requests that are refused together share one dialog. */
export async function replaceKey(refused) {
  if (key && key !== refused) return true;
  asking ??= new Promise((resolve) => {
    byId("key-refused").textContent = refused ? "The server did not accept that key." : "";
    setKey(null);
    dialog.onclose = () => {
      asking = null;
      resolve(Boolean(key));
    };
    dialog.showModal();
  });
  return asking;
}

export function startKey() {
  forget.hidden = !key;
  forget.onclick = () => {
    setKey(null);
    location.reload();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    setKey(form.elements.key.value.trim(), form.elements.remember.checked);
    form.elements.key.value = "";
    dialog.close();
  };
}
