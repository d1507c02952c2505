// This starts the page, and shows the view that the address names.

import { choose, showAdd, startAdd } from "./add.js";
import { describe, startDescribe } from "./describe.js";
import { startDetail } from "./detail.js";
import { byId, fill } from "./dom.js";
import { guardDrafts } from "./editor.js";
import { onFilesGiven } from "./files.js";
import { startKey } from "./key.js";
import { startLibrary } from "./library.js";
import { loading, showFailure, toast } from "./notices.js";
import { showReview, startReview } from "./review.js";
import { address, go, route } from "./route.js";
import { showSearch, startSearch } from "./search.js";

const VIEWS = { search: showSearch, describe: null, review: showReview, add: showAdd };
const scrolled = {};
let current;

function showView() {
  const { view: named, params } = route();
  const view = Object.hasOwn(VIEWS, named) ? named : "search";
  const previous = current;
  current = view;
  scrolled[previous] = scrollY;
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.dataset.view === view;
    link.href = address(link.dataset.view, params);
    link.setAttribute("aria-current", isCurrent && "page");
    byId(link.dataset.view).hidden = !isCurrent;
    if (isCurrent) document.title = `${link.textContent} · scenewise`;
  }
  if (view !== previous) scrollTo(0, scrolled[view] ?? 0);
  VIEWS[view]?.();
}

/** One photo is described. Several, or any that are given to the Add view, wait there to be added. */
function receive(files) {
  const single = files.length === 1 && current !== "add";
  go(single ? "describe" : "add");
  if (single) describe(files[0].file);
  else choose(files);
}

async function connect() {
  const notices = byId("start-notice");
  fill(notices, loading("Connecting…"));
  try {
    await startLibrary();
  } catch (error) {
    return showFailure(notices, "Not connected", connect)(error);
  }
  fill(notices);
  for (const start of [startSearch, startDetail, startDescribe, startReview, startAdd, guardDrafts]) start();
  onFilesGiven((files) => files.then(receive, () => toast("Those files could not be read.")));
  addEventListener("hashchange", showView);
  showView();
}

history.scrollRestoration = "manual";
startKey();
connect();
