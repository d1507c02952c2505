// This starts the page, and draws it from the address and the library whenever either changes.

import { byId, el, fill, keepingFocus, options, say } from "./base/dom.js";
import { number } from "./base/format.js";
import { loading, showFailure, toast } from "./base/notices.js";
import { showActivity, startActivity } from "./parts/activity.js";
import { noCollection, readOnly } from "./parts/empty.js";
import { onFilesGiven } from "./parts/files.js";
import * as api from "./server/api.js";
import { currentKey, forgetKey, startKey } from "./server/key.js";
import {
  currentCollection,
  defaultCollection,
  followLibrary,
  library,
  refreshLibrary,
} from "./state/library.js";
import { address, go, keepingScroll, route } from "./state/route.js";
import { choose, showAdd, startAdd } from "./views/add.js";
import { showDates } from "./views/dates.js";
import { describe, showDescribe, startDescribe } from "./views/describe.js";
import { showDetail, startDetail } from "./views/detail.js";
import { showDuplicates } from "./views/duplicates.js";
import { showReview, startReview } from "./views/review.js";
import { showSearch, startSearch } from "./views/search.js";

const needsCollection = () => !currentCollection() && noCollection();
/** `show(collection)` may be called at any time. `obstacle` may return a notice to show instead. */
const VIEWS = {
  search: { show: showSearch, obstacle: needsCollection },
  dates: { show: showDates, obstacle: needsCollection },
  duplicates: { show: showDuplicates, obstacle: needsCollection },
  describe: { show: showDescribe },
  review: { show: showReview, obstacle: needsCollection },
  add: { show: showAdd, obstacle: () => !library.rights.writes && readOnly() },
};
const picker = byId("collection");
const notices = byId("page-notice");

async function draw() {
  const { view, params } = route();
  if (!Object.hasOwn(VIEWS, view)) return go("search", params, { replace: true });
  if (!params.in && defaultCollection())
    return go(view, { ...params, in: defaultCollection().name }, { replace: true });
  await keepingScroll(async () => {
    const obstacle = VIEWS[view].obstacle?.();
    keepingFocus(byId("views"), () => showFrame(view, params, obstacle));
    showDetail();
    if (!obstacle) await VIEWS[view].show(currentCollection());
    showDetail(); // The open photo's neighbours and reason come with the results.
  });
}

function showFrame(view, params, obstacle) {
  document.body.classList.toggle("read-only", !library.rights.writes);
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.dataset.view === view;
    link.href = address(link.dataset.view, { ...params, photo: "" });
    link.setAttribute("aria-current", isCurrent && "page");
    byId(link.dataset.view).hidden = !isCurrent || Boolean(obstacle);
    if (isCurrent) document.title = `${link.textContent} · scenewise`;
  }
  fill(notices, obstacle && [el("h1", { class: "unseen" }, document.title), obstacle]);
  byId("forget-key").hidden = !currentKey();
  showPicker(params.in);
  showActivity();
}

/** The options are changed in place, so that the picker stays open while photos arrive. */
function showPicker(current) {
  const labels = new Map(library.collections.map(({ name, count }) => [name, `${name} (${number(count)})`]));
  fill(byId("collection-names"), options(labels.keys()));
  if (current && !labels.has(current)) labels.set(current, current);
  if (String([...labels.keys()]) !== String([...picker.options].map(({ value }) => value))) {
    fill(picker, options(labels.keys()));
  }
  for (const option of picker.options) say(option, labels.get(option.value));
  picker.hidden = !library.collections.length;
  picker.value = current;
}

/** One photo is described. Several, or any that are given to the Add view, wait there to be added. */
function receive(files) {
  const single = files.length === 1 && route().view !== "add";
  go(single ? "describe" : "add", { ...route().params, photo: "" });
  if (single) describe(files[0].file);
  else choose(files);
}

/** A held Enter would approve captions that nobody has seen, or answer a question that nobody has read. */
function ignoreHeldEnter(event) {
  if (event.key !== "Enter" || !event.repeat) return;
  event.preventDefault();
  event.stopPropagation();
}

async function connect() {
  fill(notices, loading("Connecting…"));
  await refreshLibrary();
  if (library.failure) return showFailure(notices, "Not connected", connect)(library.failure);
  for (const start of [startSearch, startDetail, startDescribe, startReview, startAdd, startActivity])
    start();
  picker.onchange = () => go(route().view, { in: picker.value, q: route().params.q });
  onFilesGiven((files) => files.then(receive, () => toast("Those files could not be read.")));
  addEventListener("hashchange", draw);
  library.addEventListener("change", draw);
  followLibrary();
  draw();
}

history.scrollRestoration = "manual";
addEventListener("keydown", ignoreHeldEnter, { capture: true });
byId("forget-key").onclick = async () => {
  // The cookie goes first, because the other tabs reload as soon as the key has gone.
  await api.deleteCookie().catch(() => {});
  forgetKey();
  location.reload();
};
startKey();
connect();
