// A request carries the key, waits while the server is busy, and fails with a message for people.

import { byId, say } from "../base/dom.js";
import { currentKey, replaceKey } from "./key.js";
import { sleep, wasAborted } from "../base/tasks.js";

export class RequestError extends Error {
  /** `status` is 0 where no reply came. */
  constructor(message, status, body) {
    super(message);
    Object.assign(this, { status, body });
  }
}

const WORTH_WAITING = [429, 503];
let waiting = 0;

/** Paths are relative, so the page also works under a proxy's prefix. Empty parameters are left out. */
export async function request(path, { params = {}, json, ...init } = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => (value ?? "") !== ""));
  const url = `${path}?${query}`.replace(/\?$/, "");
  if (json) {
    init.body = JSON.stringify(json);
    init.headers = { ...init.headers, "Content-Type": "application/json" };
  }
  for (;;) {
    const key = currentKey();
    const reply = await send(url, init, key);
    if (reply.ok) return reply;
    if (WORTH_WAITING.includes(reply.status) && reply.headers.has("Retry-After"))
      await wait(reply, init.signal);
    else if (reply.status !== 401) throw await refusal(reply);
    else if (!(await replaceKey(key))) throw new RequestError("This server needs an API key.", 401);
  }
}

async function send(url, init, key) {
  try {
    return await fetch(url, {
      ...init,
      headers: { ...init.headers, ...(key && { Authorization: `Bearer ${key}` }) },
    });
  } catch (error) {
    if (wasAborted(error)) throw error;
    throw new RequestError("The server cannot be reached. Check that scenewise is still running.", 0);
  }
}

async function wait(reply, signal) {
  const banner = byId("waiting");
  say(banner, `Waiting for the server, which says: ${(await refusal(reply)).message}`);
  waiting += 1;
  try {
    await sleep(1000 * (Number(reply.headers.get("Retry-After")) || 1), signal);
  } finally {
    // The banner outlasts the next try, so that it does not blink through a long wait.
    setTimeout(() => --waiting || banner.replaceChildren(), 700);
  }
}

async function refusal(reply) {
  const body = await reply.json().catch(() => null);
  const message = body?.error?.message ?? `The server answered with status ${reply.status}.`;
  return new RequestError(message, reply.status, body);
}
