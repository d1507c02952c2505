// These notices say why a view has nothing to show, and what can be done about it.

import { button, el } from "../base/dom.js";
import { notice } from "../base/notices.js";
import { askForKey } from "../server/key.js";
import { keyCovers, library, refreshLibrary } from "../state/library.js";
import { go, route } from "../state/route.js";

const MOST_OFFERED = 5;

const goButton = (text, view, attributes) =>
  button(text, () => go(view, { in: route().params.in }), attributes);

const otherKeyButton = () => button("Use another key", () => askForKey().then(refreshLibrary));

export const noPhotos = () =>
  notice(
    "No photos yet",
    library.folder
      ? "Those in the server's folder appear here as they are indexed."
      : ["Add some, or start the server on a folder: ", el("code", {}, "scenewise serve ~/Pictures")],
    goButton("Add photos", "add", { class: "primary writes" }),
    goButton("Describe one photo", "describe"),
  );

/** The address names no collection that can be shown. */
export function noCollection() {
  const { view, params } = route();
  const others = library.collections
    .slice(0, MOST_OFFERED)
    .map(({ name }) => button(`Open ${name}`, () => go(view, { in: name })));
  if (params.in && !keyCovers(params.in)) {
    const covered = `This key covers only ${library.rights.collections.join(", ")}.`;
    return notice(`This key does not open ${params.in}`, covered, otherKeyButton(), ...others);
  }
  if (!others.length || params.in === library.folder?.collection) return noPhotos();
  return notice(
    `There is no collection named ${params.in}`,
    "It has been removed, or has no photos yet.",
    ...others,
    goButton("Add photos", "add", { class: "writes" }),
  );
}

export const readOnly = () =>
  notice("This key may only read", "Adding photos needs another.", otherKeyButton());
