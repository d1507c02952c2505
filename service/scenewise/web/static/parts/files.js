// Files that are chosen, dropped or pasted are collected here, each as `{path, file, cause}`.

const PICTURE = /\.(jpe?g|jpe|jfif|mpo|a?png|webp|gif|tiff?|bmp|p[nbgp]m|hei[cf]|hif|avif)$/i;
const RAW =
  /\.(dng|cr[23w]|nef|nrw|arw|sr[2fw]|raf|orf|rw[2l]|raw|pef|x3f|3fr|fff|iiq|kdc|dcr|k25|mrw|erf|mef|mos|gpr)$/i;
const HIDDEN = /(^|\/)(\.|@eaDir\/|#recycle\/|\$RECYCLE\.BIN\/)/;

const stem = (path) => path.replace(/\.[^./]*$/, "").toLowerCase();

/** A folder's file that will not be sent gets a `cause`. A lone file is left for the server to judge. */
function judged(files) {
  const developed = new Set(files.filter(({ path }) => PICTURE.test(path)).map(({ path }) => stem(path)));
  const causeOf = (path) => {
    if (!path.includes("/")) return null;
    if (HIDDEN.test(path.replace(/^[^/]*/, ""))) return "It is hidden.";
    if (RAW.test(path))
      return developed.has(stem(path)) ? "The picture of the same name stands for it." : null;
    return PICTURE.test(path) ? null : "It is not in a picture format that scenewise reads.";
  };
  return files.map((one) => ({ ...one, cause: causeOf(one.path) }));
}

export const chosenFiles = (files) =>
  judged([...files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));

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
  return judged(found);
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
