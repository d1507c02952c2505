"""SCENEWISE_TEST_CHROMIUM and SCENEWISE_TEST_FIREFOX name the browsers if they are not on PATH."""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from .driving import WRITE_KEY, answer, press

OTHER_NAME = "photos.test"
"""A page under this name is not a secure context, so it has no hashing and no clipboard API."""
LAUNCHES = {
    "chromium": {"args": ["--disable-gpu", "--disable-quic"]},
    "firefox": {
        "channel": "moz-firefox",  # This drives a stock Firefox, through WebDriver BiDi.
        "firefox_user_prefs": {
            "network.dns.localDomains": OTHER_NAME,
            # The rest save work: processes for each test, files on disk, and frames that nobody sees.
            "fission.autostart": False,
            "dom.ipc.processCount": 1,
            "dom.ipc.keepProcessesAlive.web": 1,
            "dom.ipc.processPrelaunch.enabled": False,
            "browser.cache.disk.enable": False,
            "browser.chrome.site_icons": False,
            "places.history.enabled": False,
            "layout.frame_rate": 30,
            "ui.prefersReducedMotion": 1,
        },
    },
}
PROGRAMS = {"chromium": "chromium", "firefox": "firefox-esr"}
PATIENCE_MILLISECONDS = 60_000
_numbers = count()

expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="package", params=PROGRAMS)
def browser(request, downloads):
    kind, variable = request.param, f"SCENEWISE_TEST_{request.param.upper()}"
    if not (path := shutil.which(os.environ.get(variable, PROGRAMS[kind]))):
        pytest.skip(f"needs {kind.title()}: install {PROGRAMS[kind]}, or name the browser in {variable}")
    options = LAUNCHES[kind] | {"executable_path": path, "downloads_path": downloads}
    with sync_playwright() as playwright, playwright[kind].launch(**options) as one:
        yield one


def pytest_collection_modifyitems(items):
    """A test that needs Chromium's developer tools is not collected for Firefox."""
    items[:] = [
        item
        for item in items
        if not item.get_closest_marker("chromium_only") or item.callspec.params["browser"] == "chromium"
    ]


@pytest.fixture
def visit(browser, server):
    """Opens a page, which may not throw, break its security policy or ask another host for anything.

    With `beside`, the page is another tab of that page's window, and shares its storage.
    """
    contexts, faults = [], []
    is_firefox = browser.browser_type.name == "firefox"

    def visit(address, at=server, routes=(), beside=None, **options):
        if not beside:
            contexts.append(browser.new_context(reduced_motion="reduce", **options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        url = at.url.replace("127.0.0.1", OTHER_NAME) if is_firefox else at.url
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: re.search("Security.Policy", said.text) and faults.append(said.text))
        page.on(
            "request", lambda sent: sent.url.startswith((url, "blob:", "data:")) or faults.append(sent.url)
        )
        for pattern, handler in routes:
            page.route(re.compile(pattern), handler)
        page.goto(url + address)
        assert page.evaluate("isSecureContext") != is_firefox
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def export(browser, downloads):
    """Presses these buttons, and returns the name and the text of the file that the browser then saves."""

    def press_all(page, first, *answers):
        press(page, first)
        for name in answers:
            answer(page, name)

    def in_chromium(page, *buttons):
        with page.expect_download() as download:
            press_all(page, *buttons)
        return download.value.suggested_filename, download.value.path().read_text("utf-8-sig")

    def in_firefox(page, *buttons):
        """Firefox's driver does not report this kind of download, so the folder is watched."""
        press_all(page, *buttons)
        deadline = time.monotonic() + PATIENCE_MILLISECONDS / 1000
        # An empty file holds the name until the finished one is moved over it.
        while not (saved := [one for one in downloads.glob("*-alt-text.*") if is_whole(one)]):
            assert time.monotonic() < deadline
            page.wait_for_timeout(20)
        text = saved[0].read_text("utf-8-sig")
        saved[0].unlink()
        return saved[0].name, text

    def is_whole(path):
        with suppress(FileNotFoundError):
            return path.suffix != ".part" and path.stat().st_size

    return in_firefox if browser.browser_type.name == "firefox" else in_chromium


@pytest.fixture(scope="package", autouse=True)
def eight_photos(browser, server, photos):
    """`page` holds eight photos as LABEL.jpg, taken in successive years. The cat's album is `pets`."""
    for year, label in enumerate(("cat", "car", "shuttle", "cup", "sunflower", "bird", "man", "dog"), 2010):
        metadata = json.dumps({"album": "pets" if label == "cat" else "trips"})
        fields = {"id": f"{label}.jpg", "metadata": metadata, "taken": f"{year}-06-01T12:00:00"}
        server.add("page", photos[label], **fields).raise_for_status()
    yield
    for one in server.http.get("/v1/collections").json()["collections"]:
        if one["name"].startswith("page"):
            server.http.delete(f"/v1/collections/{one['name']}")


@pytest.fixture
def collect(server, photos):
    """Returns a new collection's name, after adding these photos to it as LABEL.jpg."""

    def collect(*labels):
        name = f"page-{next(_numbers)}"
        for label in labels:
            server.add(name, photos[label], id=f"{label}.jpg").raise_for_status()
        return name

    return collect


@pytest.fixture
def detailed_model(server, photos):
    """The first detailed caption may download and build its model, which takes longer than a page waits."""
    asked = {"files": {"image": photos["cat"]}, "params": {"style": "detailed"}, "timeout": 1200}
    server.http.post("/v1/captions", **asked).raise_for_status()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, photos):
    """This folder holds a cat, a damaged picture and a video."""
    (path := tmp_path_factory.mktemp("served") / "served").mkdir()
    for name, data in {"Our cat.jpg": photos["cat"], "half.jpg": b"%PDF-1.7", "film.mp4": b"film"}.items():
        (path / name).write_bytes(data)
    return path


@pytest.fixture(scope="module")
def locked(start_server, folder, photos):
    """This server wants a key. It serves `folder` as `photos`, and also holds `shop`."""
    server = start_server(folder, api_keys=f"{WRITE_KEY},reader:read,shopper:write:shop").wait_for()
    server.http.headers["Authorization"] = f"Bearer {WRITE_KEY}"
    server.add("shop", photos["cup"], id="cup.jpg").raise_for_status()
    return server
