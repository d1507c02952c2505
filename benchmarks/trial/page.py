"""Each of the page's actions is timed in Chromium, until its result is on the screen."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.trial.clock import step

_GRID_IS_DRAWN = """() => {
    const tiles = [...document.querySelectorAll(".tile")].filter((one) => {
        const box = one.getBoundingClientRect();
        return box.top < innerHeight && box.bottom > 0;
    });
    const isBusy = document.querySelector("#search").classList.contains("busy");
    return !isBusy && tiles.length && tiles.every((one) => one.querySelector("img")?.complete);
}"""


def try_page(url: str, photo: Path, additions: Sequence[Path]) -> None:
    program = shutil.which(os.environ.get("SCENEWISE_TEST_CHROMIUM", "chromium"))
    flags = ["--disable-gpu", "--disable-quic"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=flags) as one,
    ):
        page = one.new_page()
        page.set_default_timeout(120_000)
        with step("Page: open it"):
            page.goto(url)
            page.wait_for_function(_GRID_IS_DRAWN)
        _search(page)
        _other_views(page, photo, additions)


def _press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).first.click()


def _search(page: Page) -> None:
    with step("Page: jump to the end of the grid"):
        page.locator(".tile").first.press("End")
        page.wait_for_function(_GRID_IS_DRAWN)
    with step("Page: search"):
        with page.expect_response("**/search?*"):
            page.get_by_role("searchbox").fill("people")
        page.wait_for_function(_GRID_IS_DRAWN)
    with step("Page: open a hit"):
        page.locator(".tile").first.click()
        page.locator("#detail textarea").wait_for()
    with step("Page: then, why it matched"):
        page.locator(".why").filter(has_not=page.locator(".loading")).wait_for()
    with step("Page: more like this"):
        with page.expect_response("**/search?*like=*"):
            _press(page, "More like this")
        page.wait_for_function(_GRID_IS_DRAWN)
    _press(page, "Filters")
    with step("Page: filter by date"):
        with page.expect_response("**/search?*filter=*"):
            page.get_by_label("Taken from").fill("2020-01-01")
        page.wait_for_function(_GRID_IS_DRAWN)


def _other_views(page: Page, photo: Path, additions: Sequence[Path]) -> None:
    page.get_by_role("link", name="Describe").click()
    with step("Page: describe a 12 MP HEIC"):
        page.set_input_files("#describe-file", photo)
        page.locator(".caption").wait_for()
    with step("Page: browse by date"):
        page.get_by_role("link", name="Dates").click()
        page.locator("#dates img").first.wait_for()
    with step("Page: list duplicates"):
        page.get_by_role("link", name="Duplicates").click()
        page.locator("#duplicates :is(.card, .notice)").first.wait_for()
    with step("Page: list alt text to review"):
        page.get_by_role("link", name="Alt text").click()
        page.locator("#review-list li img").first.wait_for()
    with step("Page: export all alt text"), page.expect_download():
        _press(page, "Export CSV")
    page.get_by_role("link", name="Add photos").click()
    page.get_by_label("Add to collection").fill("uploads")  # The folder's collection would skip these files.
    page.set_input_files("#add-files", additions)
    with step(f"Page: add {len(additions)} photos"):
        page.locator("#add-start").click()
        page.get_by_text(f"{len(additions)} photos added.").wait_for()
