// The routes that the page uses.

import { request } from "./http.js";

const json = async (path, options) => (await request(path, options)).json();
const blob = async (path, options) => (await request(path, options)).blob();

function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.set(name, value);
  return { method: "POST", body };
}

const within = (collection, ...rest) =>
  ["v1/collections", ...[collection, ...rest].map(encodeURIComponent)].join("/");
const ofPhoto = (collection, kind, id) => within(collection, kind, ...id.split("/"));

export const status = () => json("v1/status");

export const rights = () => json("v1/key");

/** A link cannot send the key, so the server sets a cookie that opens originals. */
export const setCookie = (remember) => request("v1/cookie", { method: "PUT", params: { remember } });

export const deleteCookie = () => request("v1/cookie", { method: "DELETE" });

export const collections = async () => (await json("v1/collections")).collections;

export const deleteCollection = (collection) => json(within(collection), { method: "DELETE" });

export const scene = (image, params, signal) => json("v1/scenes", { ...form({ image }), params, signal });

export const rendition = (image, signal) => json("page/rendition", { ...form({ image }), signal });

export const list = (collection, params, signal) => json(within(collection, "images"), { params, signal });

export const search = (collection, params, signal) => json(within(collection, "search"), { params, signal });

export const dates = (collection) => json(within(collection, "dates"));

export const duplicates = (collection, params) => json(within(collection, "duplicates"), { params });

export const unreadable = (collection) => json(within(collection, "unreadable"));

/** Replaces nothing. If the collection holds the same file under any id, the reply has `unchanged` set. */
export function addNew(collection, image, id, metadata, signal) {
  const fields = { image, id, metadata: JSON.stringify(metadata), only_new: true };
  return json(within(collection, "images"), { ...form(fields), signal });
}

export const deletePhotos = (collection, ids, dryRun) =>
  json(within(collection, "delete"), { method: "POST", json: { ids, dry_run: dryRun } });

export const photo = (collection, id, signal) => json(ofPhoto(collection, "images", id), { signal });

/** A null caption restores the model's. If the stored one is not `expected`, a 412 holds the stored photo. */
export const setCaption = (collection, id, caption, expected) =>
  json(ofPhoto(collection, "images", id), { method: "PATCH", json: { caption, expected_caption: expected } });

/** Saves nothing. */
export const caption = (collection, id, params, signal) =>
  json(ofPhoto(collection, "captions", id), { params, signal });

export const explain = async (collection, id, q, signal) =>
  (await json(ofPhoto(collection, "explanations", id), { params: { q }, signal })).regions;

export const preview = (collection, id, hash, signal) =>
  blob(ofPhoto(collection, "previews", id), { params: { v: hash }, signal, priority: "low" });

export const originalAddress = (collection, id) => ofPhoto(collection, "originals", id);

export const original = (collection, id, signal) =>
  blob(originalAddress(collection, id), { signal, cache: "no-cache" });

export const altText = (collection, format) => blob(within(collection, "alt-text"), { params: { format } });
