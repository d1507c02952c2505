"""The page on a server that wants a key and serves a folder."""

import re

from playwright.sync_api import expect

from .driving import WRITE_KEY, check_accessible, follow, give, press


def unlock(page, key=WRITE_KEY):
    page.get_by_label("API key", exact=True).fill(key)
    page.keyboard.press("Enter")
    return page


def fetched(page, address):
    """Returns the status and the disposition of a request that, like a link's, has no key."""
    ask = """async (address) => {
        const reply = await fetch(address, {cache: "no-store"});
        return [reply.status, reply.headers.get("Content-Disposition")];
    }"""
    return page.evaluate(ask, address)


def test_a_read_key_shows_nothing_that_writes(visit, locked, photos):
    keyless = {"Authorization": ""}
    assert (
        locked.http.post("/page/rendition", files={"image": photos["cat"]}, headers=keyless).status_code
        == 401
    )
    page = unlock(visit("/#review?in=shop", at=locked), "wrong")
    expect(page.locator("#key-refused")).to_contain_text("did not accept")
    check_accessible(page)
    unlock(page, "reader")
    expect(page.get_by_label("Alt text of cup.jpg")).not_to_be_editable()
    buttons = page.get_by_role("main").get_by_role("button")
    expect(buttons).to_have_text(["Export CSV", "Export JSON Lines", "", "Copy"])
    expect(page.get_by_role("link", name="Add photos")).to_have_count(0)
    follow(page, "Search")
    expect(page.locator("#found")).to_have_text("1 photo")
    expect(page.get_by_role("button", name="Select")).to_have_count(0)

    give(page, {"cat.jpg": photos["cat"], "car.jpg": photos["car"]})
    expect(page.get_by_role("heading", name="This key may only read")).to_be_visible()
    press(page, "Use another key")
    unlock(page)
    expect(page.get_by_role("button", name="Add 2 photos")).to_be_visible()


def test_a_link_that_the_key_does_not_open_says_what_it_covers(visit, locked):
    page = unlock(visit("/#search?in=photos&q=cat", at=locked), "shopper")
    expect(page.locator("#page-notice")).to_contain_text("does not open photosThis key covers only shop.")
    expect(page.locator("#search")).to_be_hidden()
    press(page, "Open shop")
    expect(page.locator("#found")).to_have_text("1 photo")


def test_an_original_has_a_lasting_address_until_any_tab_forgets_the_key(visit, locked):
    page = unlock(visit("/", at=locked))
    page.locator(".tile").click()
    address = page.get_by_role("link", name="Open original").get_attribute("href")
    assert re.fullmatch(r"v1/collections/photos/originals/.*/Our%20cat.jpg", address)
    assert fetched(page, address) == [200, "inline; filename*=utf-8''Our%20cat.jpg"]

    other = unlock(visit("/", at=locked, beside=page))
    press(other, "Forget key")
    for tab in (other, page):
        expect(tab.get_by_label("API key", exact=True)).to_be_visible()
        expect(tab.locator(".tile")).to_have_count(0)
    assert fetched(page, address)[0] == 401


def test_the_grid_follows_the_files_of_the_folder(visit, locked, folder, photos):
    (folder / "dog.jpg").write_bytes(photos["dog"])
    page = unlock(visit("/", at=locked))
    expect(page.locator("#found")).to_have_text("2 photos")
    newest = page.locator(".tile").first

    (folder / "dog.jpg").write_bytes(photos["cup"])
    expect(newest).to_contain_text(locked.caption(photos["cup"]).json()["caption"])
    expect(newest.locator("img")).to_have_js_property("naturalHeight", 256)
    newest.click()
    expect(page.get_by_role("link", name="Open original")).to_be_visible()
    (folder / "dog.jpg").rename(folder / "cup.jpg")
    expect(page.locator("#detail")).to_contain_text("This photo is not in the collection")
    press(page, "Close")
    expect(page).not_to_have_url(re.compile("photo="))
    page.locator(".tile:has([title='cup.jpg'])").click()
    expect(page.get_by_role("dialog", name="cup.jpg")).to_be_visible()

    (folder / "cup.jpg").unlink()
    expect(page.locator("#found")).to_have_text("1 photo")
    expect(page.locator(".tile")).to_have_count(1)


def test_files_that_are_left_out_are_counted_and_a_served_file_is_not_added_again(visit, locked, photos):
    page = unlock(visit("/", at=locked))
    page.get_by_text("1 file could not be read. Skipped: 1 video.").click()
    expect(page.locator("#left-out li").first).to_contain_text(re.compile("half.jpg.*PDF"))
    follow(page, "Add photos")
    give(page, {"served/Our cat.jpg": photos["cat"]})
    press(page, "Add 1 photo")
    expect(page.locator("#add-progress-text")).to_have_text("0 photos added. 1 already there.")


def test_a_missing_original_says_so(visit, locked, folder):
    page = unlock(visit("/", at=locked))
    page.locator(".tile").click()
    expect(page.get_by_role("link", name="Open original")).to_be_visible()
    away = folder.rename(folder.with_name("away"))
    try:
        expect(page.locator(".original")).to_contain_text(
            re.compile("Only the preview is shown.*drive is away")
        )
        expect(page.locator(".figure img")).to_be_visible()
        expect(page.locator(".tile .badge")).to_have_text("File missing")
        expect(page.locator("#left-out")).to_contain_text("1 original is missing.")
    finally:
        away.rename(folder)
