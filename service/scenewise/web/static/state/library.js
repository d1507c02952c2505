// This follows the server: its collections, the work that it is doing, and what the key may do.

import { guardLeaving, oneAtATime, sleep } from "../base/tasks.js";
import * as api from "../server/api.js";
import { currentKey, isRemembered } from "../server/key.js";
import { Collection } from "./collection.js";
import { route } from "./route.js";

const POLL_MILLISECONDS = 2000;
/** A collection stays here after it is deleted, with any unsaved text. */
const met = new Map();
let keyOfRights, lastSeen;

/** It emits "change" when any of its fields does, or a collection's count or version. */
export const library = Object.assign(new EventTarget(), {
  collections: [],
  /** This is the reply of /v1/key. */
  rights: null,
  /** These two are from /v1/status. */
  folder: null,
  background: [],
  /** This says why the last refresh failed, if it did. */
  failure: null,
});

const named = (name) => library.collections.find((one) => one.name === name);

/** Returns the page's one object for this name, whether or not the server has such a collection. */
export function collectionNamed(name) {
  if (!met.has(name)) met.set(name, new Collection(name));
  return met.get(name);
}

/** Returns the collection that the address names, if the key can see one of that name. */
export const currentCollection = () => named(route().params.in);

/** An address that names no collection gets this one. */
export const defaultCollection = () => named(library.folder?.collection) ?? library.collections[0];

export const keyCovers = (name) => library.rights.collections?.includes(name) ?? true;

async function readRights() {
  if (library.rights && keyOfRights === currentKey()) return;
  const rights = await api.rights();
  if (rights.required) await api.setCookie(isRemembered());
  [library.rights, keyOfRights] = [rights, currentKey()];
}

/** Resolves when the library shows every write that was made before the call. It never rejects. */
export const refreshLibrary = oneAtATime(async () => {
  try {
    await readRights();
    const [listed, { folder, background }] = await Promise.all([api.collections(), api.status()]);
    await readRights(); // Those requests may have asked for another key.
    const collections = listed.map(({ name, count, version }) =>
      Object.assign(collectionNamed(name), { count, version }),
    );
    Object.assign(library, { collections, folder, background, failure: null });
  } catch (error) {
    library.failure = error;
  }
  const seen = JSON.stringify(library);
  if (seen === lastSeen) return;
  lastSeen = seen;
  library.dispatchEvent(new Event("change"));
});

export async function followLibrary() {
  // A 401 means that the key's dialog was dismissed, and a poll would open it again.
  const poll = () => document.hidden || library.failure?.status === 401 || refreshLibrary();
  document.addEventListener("visibilitychange", poll);
  guardLeaving(() => [...met.values()].some(({ drafts }) => drafts.size));
  for (;;) {
    await sleep(POLL_MILLISECONDS);
    await poll();
  }
}
