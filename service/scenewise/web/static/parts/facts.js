// What is known of a picture is shown here. Each name, place, date and line of text leads to a search for it.

import { el, row, section } from "../base/dom.js";
import { dateInWords } from "../base/format.js";
import { currentCollection } from "../state/library.js";
import { address } from "../state/route.js";

const MOST_LINES = 200;

/** Where there is no collection to search, this is plain text. */
function searchLink(text, params, kind = "") {
  const name = currentCollection()?.name;
  const attributes = { class: kind, dir: "auto" };
  if (!name) return el("span", attributes, text);
  return el("a", { ...attributes, href: address("search", { in: name, ...params }) }, text);
}

const listed = (links) => links.flatMap((link) => [", ", link]).slice(1);

export function namesPart({ tags, kind }) {
  const chips = tags.map(({ name }) => searchLink(name, { tag: name }, "chip"));
  if (kind) chips.push(searchLink(`Kind: ${kind}`, { kind }, "chip"));
  return chips.length > 0 && section("Tags", row(chips));
}

export function textPart({ text }) {
  if (!text) return null;
  const link = (line) => el("li", {}, searchLink(line, { text: line }));
  const lines = text.split("\n").filter((line) => line.trim());
  return section(
    "Text in the picture",
    el("ul", { class: "read-text" }, lines.slice(0, MOST_LINES).map(link)),
  );
}

function dateLinks(taken) {
  const [day, time] = taken.split("T");
  return [
    searchLink(dateInWords(day), { taken: day }),
    time && time !== "00:00:00" && `, ${time.slice(0, 5)}`,
  ];
}

function placeLinks({ locality, town, region, country }) {
  const names = new Set([locality, town, region, country].filter(Boolean));
  return listed([...names].map((place) => searchLink(place, { place })));
}

export function detailsPart(photo) {
  const { id, width, height, taken, place, title, description, people, keywords, rating, metadata } = photo;
  // Metadata that the folder indexer and version 0.1.0's page kept for their own use is not shown.
  const { file_stamp, bytes, ...given } = metadata;
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const rows = [
    ["Title", title],
    ["Description", description],
    ["Taken", taken && dateLinks(taken)],
    ["Place", place && placeLinks(place)],
    ["People", listed(people.map((person) => searchLink(person, { person })))],
    ["Keywords", listed(keywords.map((keyword) => searchLink(keyword, { keyword })))],
    ["Rating", rating && (rating < 0 ? "Rejected" : `${rating} of 5`)],
    ["Size", `${width} × ${height}`],
    ["Id", !photo.file && id],
    ...Object.entries(given).map(([name, value]) => [name, text(value)]),
  ].filter(([, value]) => value?.length);
  const cells = rows.flatMap(([name, value]) => [el("dt", {}, name), el("dd", { dir: "auto" }, value)]);
  return section("Details", el("dl", {}, cells));
}
