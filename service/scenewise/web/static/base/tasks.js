// These helpers wait for work and cancel it.

export function sleep(milliseconds, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => reject(signal.reason);
    signal?.addEventListener("abort", stop, { once: true });
    setTimeout(() => {
      signal?.removeEventListener("abort", stop);
      resolve();
    }, milliseconds);
  });
}

/** Each call of the result aborts the signal that the last call gave, so a late reply never wins. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

/** Calls that come while `work` is running share one more run of it, which starts afterwards. */
export function oneAtATime(work) {
  let running = Promise.resolve();
  let next = null;
  const run = () => {
    [running, next] = [next, null];
    return work();
  };
  return () => (next ??= running.then(run, run));
}

export const wasAborted = (error) => error.name === "AbortError";

/** The browser asks before the page is closed while `unfinished()` holds. */
export function guardLeaving(unfinished) {
  addEventListener("beforeunload", (event) => {
    if (unfinished()) event.preventDefault();
  });
}
