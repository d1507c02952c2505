// The Add photos view.

import { button, byId, el, fill } from "../base/dom.js";
import { counted, duration, number, sentences } from "../base/format.js";
import { toast } from "../base/notices.js";
import { guardLeaving } from "../base/tasks.js";
import { chosenFiles } from "../parts/files.js";
import { removePhotos } from "../parts/removal.js";
import { collectionNamed, keyCovers, library, refreshLibrary } from "../state/library.js";
import { go, route } from "../state/route.js";
import { Upload } from "../state/uploads.js";
import { addToChosen, takeChosen } from "./chosen.js";

/** The time left is shown once this many photos have been sent. */
const PACE_SAMPLE = 6;
const form = byId("add-form");
const target = form.elements.collection;
const failures = byId("add-failures");
let isRunning = false;

export function showAdd() {
  // A name that is being typed is left alone, unless another collection has become the current one.
  const name = route().params.in ?? library.rights.collections?.[0] ?? "photos";
  if (target.defaultValue !== name) target.value = target.defaultValue = name;
  checkTarget();
}

function checkTarget() {
  const covered = library.rights.collections?.join(", ");
  target.setCustomValidity(keyCovers(target.value) ? "" : `This key covers only ${covered}.`);
}

export function choose(files) {
  if (!files.length) return toast("No files were found there.");
  addToChosen(files);
  byId("add-start").focus();
}

function showProgress(upload, text) {
  Object.assign(byId("add-progress"), { max: upload.total, value: upload.finished });
  byId("add-progress-text").textContent = text;
  for (const { path, message } of upload.failures.slice(failures.children.length)) {
    failures.append(el("li", {}, el("bdi", {}, path), el("span", { class: "problem" }, message)));
  }
}

const outcome = ({ added, skipped, failures, waiting, error }) =>
  sentences(
    `${counted(added.length, "photo")} added.`,
    skipped && `${number(skipped)} already there.`,
    failures.length && `${counted(failures.length, "file")} refused.`,
    waiting.length && `${number(waiting.length)} not sent.`,
    error?.message,
  );

async function run(upload) {
  const [start, before] = [performance.now(), upload.added.length];
  const onProgress = () => {
    const added = upload.added.length - before;
    const left = ((performance.now() - start) / 1000 / added) * (upload.total - upload.finished);
    const pace = added >= PACE_SAMPLE ? `, about ${duration(left)} left` : "";
    showProgress(upload, `${number(upload.finished)} of ${counted(upload.total, "photo")}${pace}`);
  };
  isRunning = true;
  byId("add-progress-text").ariaLive = "off"; // Only the outcome is read aloud.
  byId("add-run").hidden = false;
  fill(
    byId("add-actions"),
    button("Stop", () => upload.stop()),
  );
  byId("add-run").focus();
  onProgress();
  await upload.run(onProgress);
  await refreshLibrary();
  isRunning = false;
  byId("add-progress-text").ariaLive = "polite";
  showProgress(upload, outcome(upload));
  if (byId("add").hidden) toast(outcome(upload));
  showActions(upload);
}

function showActions(upload) {
  const { collection: name, added, skipped, waiting } = upload;
  const undo = async () => {
    if (await removePhotos(collectionNamed(name), added)) byId("add-run").hidden = true;
  };
  fill(
    byId("add-actions"),
    added.length > 0 && button("Remove them again", undo, { class: "quiet" }),
    waiting.length > 0 && button("Continue", () => run(upload)),
    added.length + skipped > 0 &&
      button("See the photos", () => go("search", { in: name }), { class: "primary" }),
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
  target.oninput = checkTarget;
  form.onsubmit = (event) => {
    event.preventDefault();
    if (isRunning) return toast("Wait until the earlier photos are added, or stop that.");
    const album = form.elements.album.value.trim();
    fill(failures);
    run(new Upload(target.value, takeChosen(), album ? { album } : {}));
    if (target.value !== route().params.in) go("add", { in: target.value });
  };
  guardLeaving(() => isRunning);
}
