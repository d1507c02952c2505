// The address's parameters become the API's `filter` and the chips' words here.

import { dateInWords, fileName } from "../base/format.js";

/** These parameters each ask for one value of one field: `[field, wording]`. */
const PLAIN = {
  object: ["objects", (label) => `Contains ${label}`],
  tag: ["tags", (name) => `Shows ${name}`],
  kind: ["kind", (kind) => `Kind: ${kind}`],
  place: ["place", (name) => `Taken in ${name}`],
  taken: ["taken", (date) => `Taken: ${dateInWords(date)}`],
  person: ["people", (name) => `With ${name}`],
  text: ["text", (words) => `Reads “${words}”`],
  keyword: ["keywords", (word) => `Keyword: ${word}`],
};

/** Returns the parameter that filters by this field of the API. */
export const parameterOf = (field) => Object.keys(PLAIN).find((name) => PLAIN[name][0] === field);

const plainOnes = (params) => Object.entries(PLAIN).filter(([name]) => params[name]);

/** Returns the API's `filter`, or undefined if no filter is set. */
export function filterOf(params) {
  const { from, until, undated, field, value } = params;
  const filter = Object.fromEntries(plainOnes(params).map(([name, [key]]) => [key, params[name]]));
  const days = { gte: from, lte: until };
  if (from || until) filter.or = [{ taken: days }, { "metadata.taken": days }];
  if (undated) filter.not = { taken: { exists: true } };
  if (field && value) filter[`metadata.${field}`] = { in: readings(value) };
  return Object.keys(filter).length ? JSON.stringify(filter) : undefined;
}

/** What is typed as 5 or true may be stored as text, or as a number or a boolean. */
function readings(text) {
  if (["true", "false"].includes(text)) return [text, text === "true"];
  return Number.isFinite(Number(text)) ? [text, Number(text)] : [text];
}

/** A photo to search by counts only where there is no query. */
export const likeOf = ({ q, like }) => (q ? undefined : like);

/** A listing goes by date taken if a date was asked for. */
export const orderOf = ({ order, taken, from, until }) =>
  order ?? (taken || from || until ? "taken" : "newest");

/** Returns each active condition's wording, and the changes to the address that remove it. */
export function conditions(params) {
  const { q, like, literal, not, from, until, undated, field, value } = params;
  return [
    likeOf(params) && [`Like ${fileName(like)}`, { like: "" }],
    q && literal && ["Words as typed", { literal: "" }],
    ...plainOnes(params).map(([name, [, wording]]) => [wording(params[name]), { [name]: "" }]),
    not && [`Without ${not}${q || like ? "" : " (needs a search)"}`, { not: "" }],
    from && [`From ${dateInWords(from)}`, { from: "" }],
    until && [`Until ${dateInWords(until)}`, { until: "" }],
    undated && ["With no date", { undated: "" }],
    field && value && [`${field}: ${value}`, { field: "", value: "" }],
  ].filter(Boolean);
}
