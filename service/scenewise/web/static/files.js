// Files that are chosen, dropped or pasted are collected here, each as `{path, file}`.

const PICTURE = /\.(jpe?g|jpe|jfif|mpo|a?png|webp|gif|tiff?|bmp|p[nbgp]m|hei[cf]|hif|avif)$/i;
const HIDDEN = /(^|\/)(\.|@eaDir\/|#recycle\/|\$RECYCLE\.BIN\/)/;

/** A single file is always sent, so that the server can say what it is. From a folder, only pictures are. */
const wanted = ({ path }) =>
  !path.includes("/") || (PICTURE.test(path) && !HIDDEN.test(path.replace(/^[^/]*/, "")));

export const chosenFiles = (files) =>
  [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file })).filter(wanted);

async function* walk(entry) {
  if (entry.isFile) {
    yield { path: entry.fullPath.slice(1), file: await new Promise((...settle) => entry.file(...settle)) };
    return;
  }
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length;) {
    for (const child of batch) yield* walk(child);
  }
}

async function transferredFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return chosenFiles(files);
  const found = [];
  for (const entry of entries) for await (const one of walk(entry)) found.push(one);
  return found.filter(wanted);
}

/** Calls `receive` with a promise of the files that are dropped or pasted anywhere on the page. */
export function onFilesGiven(receive) {
  const hasFiles = (transfer) => transfer.types.includes("Files");
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  const take = (event, transfer) => {
    highlight(false);
    if (!hasFiles(transfer)) return;
    event.preventDefault();
    receive(transferredFiles(transfer));
  };
  addEventListener("dragover", (event) => {
    if (!hasFiles(event.dataTransfer)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  addEventListener("drop", (event) => take(event, event.dataTransfer));
  addEventListener("paste", (event) => {
    // Office programs copy a picture of the text along with the text.
    const isText =
      event.target.matches?.("input, textarea") && event.clipboardData.types.includes("text/plain");
    if (!isText) take(event, event.clipboardData);
  });
}
