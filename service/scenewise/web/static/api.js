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

export const collections = async () => (await json("v1/collections")).collections;

export const scene = (image, params, signal) => json("v1/scenes", { ...form({ image }), params, signal });

export const captions = (image, params) => json("v1/captions", { ...form({ image }), params });

export const rendition = (image, signal) => json("page/rendition", { ...form({ image }), signal });

export const list = (collection, params, signal) => json(within(collection, "images"), { params, signal });

export const search = async (collection, params, signal) =>
  (await json(within(collection, "search"), { params, signal })).results;

export const add = (collection, image, id, metadata, signal) =>
  json(within(collection, "images"), { ...form({ image, id, metadata: JSON.stringify(metadata) }), signal });

export const photo = (collection, id, signal) => json(ofPhoto(collection, "images", id), { signal });

/** A null caption restores the model's. Nothing is saved if the stored caption is no longer that of `seen`. */
export async function setCaption(collection, seen, caption) {
  const path = ofPhoto(collection, "images", seen.id);
  const reply = await request(path, { cache: "no-store" });
  const stored = await reply.json();
  if (stored.caption !== seen.caption && stored.caption !== caption) return { photo: stored, saved: false };
  const headers = { "If-Match": reply.headers.get("ETag") ?? "*" };
  return { photo: await json(path, { method: "PATCH", json: { caption }, headers }), saved: true };
}

export const explain = async (collection, id, q, signal) =>
  (await json(ofPhoto(collection, "explanations", id), { params: { q }, signal })).regions;

export const preview = (collection, id, signal) =>
  blob(ofPhoto(collection, "previews", id), { signal, priority: "low" });

export const original = (collection, id, signal) => blob(ofPhoto(collection, "originals", id), { signal });

export const altText = (collection, format) => blob(within(collection, "alt-text"), { params: { format } });
