// Numbers, dates and names are formatted for people here.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

export const fileName = (id) => id.split("/").at(-1);

export const duration = (seconds) =>
  seconds < 90 ? counted(Math.ceil(seconds), "second") : counted(Math.round(seconds / 60), "minute");

/** Joins the parts that are not falsy. */
export const sentences = (...parts) => parts.filter(Boolean).join(" ");

/** Takes a year, a month or a day in ISO 8601. Any other text is returned as it is. */
export function dateInWords(text) {
  const [, , day] = text.split("-");
  const date = new Date(text);
  if (!/^\d{4}-\d\d(-\d\d)?$/.test(text) || Number.isNaN(date.getTime())) return text;
  const parts = { year: "numeric", month: "long", day: day && "numeric" };
  return date.toLocaleDateString("en-GB", { ...parts, timeZone: "UTC" });
}

/** Returns the date on this device's calendar, in ISO 8601. */
export const today = () =>
  new Date(Date.now() - 60_000 * new Date().getTimezoneOffset()).toISOString().slice(0, 10);
