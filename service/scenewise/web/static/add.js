// The Add photos view.

import { button, byId, el, fill } from "./dom.js";
import { chosenFiles } from "./files.js";
import { counted, duration, number } from "./format.js";
import { chosenCollection, refreshLibrary } from "./library.js";
import { toast } from "./notices.js";
import { go } from "./route.js";
import { guardLeaving } from "./tasks.js";
import { Upload } from "./uploads.js";

/** The time left is shown once this many photos have been sent. */
const PACE_SAMPLE = 6;
const form = byId("add-form");
const controls = form.querySelector("fieldset");
const failures = byId("add-failures");
const invitation = byId("add-chosen").textContent;
let chosen = [];

export function showAdd() {
  // This leaves alone a name that has been typed.
  form.elements.collection.defaultValue = chosenCollection()?.name ?? "photos";
}

export function choose(files) {
  if (controls.disabled) return toast("Wait until these photos are added, or stop.");
  if (!files.length) return toast("No photos were found there.");
  setChosen(files);
  byId("add-start").focus();
}

function setChosen(files) {
  chosen = files;
  const photos = counted(files.length, "photo");
  byId("add-chosen").textContent = files.length ? `${photos} chosen` : invitation;
  Object.assign(byId("add-start"), {
    disabled: !files.length,
    textContent: files.length ? `Add ${photos}` : "Add",
  });
}

function showProgress(upload, text) {
  Object.assign(byId("add-progress"), { max: upload.total, value: upload.finished });
  byId("add-progress-text").textContent = text;
  for (const { path, message } of upload.failures.slice(failures.children.length)) {
    failures.append(el("li", {}, el("bdi", {}, path), el("span", { class: "problem" }, message)));
  }
}

function outcome({ added, skipped, failures, waiting, error }) {
  return [
    `${counted(added, "photo")} added.`,
    skipped && `${number(skipped)} already there.`,
    failures.length && `${counted(failures.length, "file")} refused.`,
    waiting.length && `${number(waiting.length)} not sent.`,
    error?.message,
  ]
    .filter(Boolean)
    .join(" ");
}

async function run(upload) {
  const [start, before] = [performance.now(), upload.added];
  const onProgress = () => {
    const added = upload.added - before;
    const left = ((performance.now() - start) / 1000 / added) * (upload.total - upload.finished);
    const pace = added >= PACE_SAMPLE ? `, about ${duration(left)} left` : "";
    showProgress(upload, `${number(upload.finished)} of ${counted(upload.total, "photo")}${pace}`);
  };
  controls.disabled = true;
  byId("add-progress-text").setAttribute("aria-live", "off"); // Only the outcome is read aloud.
  byId("add-run").hidden = false;
  fill(
    byId("add-actions"),
    button("Stop", () => upload.stop()),
  );
  byId("add-run").focus();
  onProgress();
  await upload.run(onProgress);
  if (!upload.error || upload.added) await refreshLibrary().catch((error) => toast(error.message));
  controls.disabled = false;
  byId("add-progress-text").setAttribute("aria-live", "polite");
  showProgress(upload, outcome(upload));
  if (byId("add").hidden) toast(outcome(upload));
  const see = () => go("search", { in: upload.collection });
  fill(
    byId("add-actions"),
    upload.waiting.length > 0 && button("Continue", () => run(upload)),
    upload.added + upload.skipped > 0 && button("See the photos", see, { class: "primary" }),
  );
}

export function startAdd() {
  for (const kind of ["files", "folder"]) {
    const input = byId(`add-${kind}`);
    byId(`add-choose-${kind}`).onclick = () => input.click();
    input.onchange = () => {
      choose(chosenFiles(input.files));
      input.value = "";
    };
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    const album = form.elements.album.value.trim();
    const upload = new Upload(form.elements.collection.value, chosen, album ? { album } : {});
    setChosen([]);
    fill(failures);
    run(upload);
  };
  guardLeaving(() => controls.disabled);
}
