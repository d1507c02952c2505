// Numbers and names are formatted for people here.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const percent = (share) => `${Math.round(share * 100)}%`;

export const fileName = (id) => id.split("/").at(-1);

export const duration = (seconds) =>
  seconds < 90 ? counted(Math.ceil(seconds), "second") : counted(Math.round(seconds / 60), "minute");
