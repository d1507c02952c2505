// The search form's filters become the API's `filter`, a summary and suggestions here.

import { byId, fill, options } from "./dom.js";
import { fileName } from "./format.js";

const MOST_SUGGESTIONS = 200;
const seen = { labels: new Set(), fields: new Set() };

/** Returns the API's `filter`, or undefined if no filter is set. */
export function filterOf({ object, from, until, field, value }) {
  const filter = {};
  if (object) filter.objects = object.toLowerCase();
  // Dates are compared as text, and a date taken has the time of day after the date.
  const days = { gte: from, lte: until && `${until}T24` };
  if (from || until) filter.or = [{ taken: days }, { "metadata.taken": days }];
  if (field && value) filter[`metadata.${field}`] = { in: readings(value) };
  return Object.keys(filter).length ? JSON.stringify(filter) : undefined;
}

/** What is typed as 5 or true may be stored as text, or as a number or a boolean. */
function readings(text) {
  if (["true", "false"].includes(text)) return [text, text === "true"];
  return Number.isFinite(Number(text)) ? [text, Number(text)] : [text];
}

/** Returns each active condition's wording, and the parameters that set it. */
export function conditions({ q, like, object, not, from, until, field, value, weak }) {
  return [
    like && [`Like ${fileName(like)}`, "like"],
    object && [`Contains ${object}`, "object"],
    not && [`Unlike ${not}${q || like ? "" : " (needs a search)"}`, "not"],
    from && [`From ${from}`, "from"],
    until && [`Until ${until}`, "until"],
    field && value && [`${field}: ${value}`, "field", "value"],
    weak && ["With weak matches", "weak"],
  ].filter(Boolean);
}

export function learnFrom({ objects = [], metadata }) {
  for (const { label } of objects) seen.labels.add(label);
  if (seen.fields.size < MOST_SUGGESTIONS) for (const field of Object.keys(metadata)) seen.fields.add(field);
}

export function showSuggestions() {
  for (const [list, values] of Object.entries(seen)) fill(byId(list), options([...values].sort()));
}
