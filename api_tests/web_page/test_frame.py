"""What holds for every view: its states, its safety, its accessibility and its fit."""

import json
import re

import pytest
from playwright.sync_api import expect

from .driving import changed_reply, check_accessible, check_fits, follow, give, press, refuse, stored

MARKUP = '<img src=x onerror="document.title=1"> & <b>bold'
ODD_ID = f"旅行 #1?/100% {MARKUP}.jpg"
PHONE = {"viewport": {"width": 360, "height": 720}, "has_touch": True}
LANDSCAPE = {"viewport": {"width": 720, "height": 340}, "has_touch": True}


def test_captions_ids_and_metadata_are_shown_as_text(visit, server, collect, photos):
    name = collect()
    server.add(name, photos["cat"], id=ODD_ID, metadata=json.dumps({MARKUP: MARKUP})).raise_for_status()
    page = visit(f"/#search?in={name}")
    page.locator(".tile:has(img)").click()
    expect(page.locator("dd")).to_contain_text([ODD_ID, MARKUP])
    page.locator("#detail textarea").fill(MARKUP)
    press(page, "Save")
    expect(page.locator(".tile-text")).to_have_text(MARKUP)
    assert stored(server, name)[0]["caption"] == MARKUP
    page.reload()
    press(page, "Remove")
    expect(page.get_by_role("alertdialog")).to_contain_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_waiting_empty_and_failed_states_say_what_to_do(visit):
    routes = [
        ("/status", lambda route: refuse(route, 503, "Loading.")),
        ("/collections$", lambda route: route.fulfill(json={"collections": []})),
    ]
    page = visit("/", routes=routes)
    expect(page.locator("#waiting")).to_contain_text("Waiting for the server, which says: Loading.")
    page.unroute(re.compile("/status"))
    expect(page.locator("#page-notice")).to_contain_text("scenewise serve ~/Pictures")
    check_accessible(page)

    page = visit("/#search?in=pages")
    expect(page.get_by_role("heading", name="There is no collection named pages")).to_be_visible()

    page = visit("/#search?in=page", routes=[(r"/images\?", lambda route: refuse(route, 409, "Reindex it."))])
    expect(page.locator(".failure")).to_contain_text("Reindex it.")
    page.unroute_all()
    press(page, "Try again")
    expect(page.locator(".tile")).to_have_count(8)


def test_background_work_and_a_lost_server_are_shown(visit, server):
    work = {"collection": "page", "work": "text", "done": 1200, "remaining": 800, "failed": 0, "paused": None}
    routes = [("/status", changed_reply(server, lambda status: status | {"background": [work]}))]
    page = visit("/#search?in=page", routes=routes)
    expect(page.locator("#activity")).to_have_text("Reading the text in pictures: 1,200 of 2,000 photos.")
    expect(page.locator("#activity progress")).to_have_js_property("position", 0.6)
    page.route(re.compile("/status"), lambda route: route.abort())
    expect(page.locator("#activity")).to_contain_text("may be out of date. The server cannot be reached.")
    page.unroute_all()
    expect(page.locator("#activity")).to_be_empty()


def test_new_photos_do_not_move_a_long_grid_that_is_in_use(visit, server, collect, photos):
    name = collect("cat", "car", "dog", "cup", "man", "bird", "owl", "fish")
    page = visit(f"/#search?in={name}", viewport={"width": 360, "height": 400})
    page.locator(".tile").first.press("End")
    server.add(name, photos["sushi"], id="sushi.jpg").raise_for_status()
    expect(page.locator("#found")).to_have_text("9 photos")
    expect(page.locator("#grid li:focus-within")).to_have_attribute("aria-posinset", "8")
    press(page, "Show new photos")
    expect(page.locator("#grid")).to_have_css("--rows", "5")
    expect(page.locator(".tile").first).to_be_in_viewport()


def tour(page, photos, check):
    press(page, "Filters")
    press(page, "Select")
    press(page, "Show the closest photos that do not match")
    check(page)
    press(page, "Done")
    page.locator(".tile").first.click()
    page.locator("#detail textarea").scroll_into_view_if_needed()
    expect(page.locator("#detail textarea")).to_be_in_viewport(ratio=0.5)
    expect(page.locator("#detail .figure")).to_be_in_viewport(ratio=0.99)
    check(page)
    press(page, "Remove")
    expect(page.get_by_role("alertdialog")).to_be_visible()
    check(page)
    press(page, "Cancel")
    press(page, "Close")
    expect(page).not_to_have_url(re.compile("photo="))

    give(page, {"car.jpg": photos["car"]})
    expect(page.locator(".caption")).to_be_visible()
    check(page)
    give(page, {"trip/car.jpg": photos["car"], "A_long_name_" * 6 + ".jpg": photos["car"]})
    expect(page.locator("#add-list li li")).to_be_visible()
    check(page)
    for link, landmark in (
        ("Alt text", "#review li"),
        ("Dates", "#dates li"),
        ("Duplicates", "#duplicates li"),
    ):
        follow(page, link)
        expect(page.locator(landmark).first).to_be_visible()
        check(page)


@pytest.fixture
def toured(server, collect, photos):
    name = collect("car", "cat")
    server.add(name, photos["cat"], id="A_long_name_" * 6 + ".jpg", taken="2019").raise_for_status()
    return f"/#search?in={name}&q=a+car"


def test_every_view_is_accessible(visit, toured, photos):
    tour(visit(toured), photos, check_accessible)


@pytest.mark.chromium_only
def test_every_view_is_accessible_on_a_dark_phone(visit, toured, photos):
    tour(visit(toured, **PHONE, is_mobile=True, color_scheme="dark"), photos, check_accessible)


def test_every_view_fits_a_phone_in_landscape(visit, toured, photos):
    tour(visit(toured, **LANDSCAPE), photos, check_fits)


@pytest.mark.chromium_only
@pytest.mark.parametrize("device", [PHONE, {}], ids=["phone", "desktop"])
def test_every_view_fits_with_text_of_twice_the_size(visit, toured, photos, device):
    page = visit(toured, **device)
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 32}})
    expect(page.locator("html")).to_have_css("font-size", "32px")
    tour(page, photos, check_fits)


def test_the_api_reference_loads_nothing_from_another_host(visit):
    page = visit("/docs")
    page.get_by_text("/v1/captions", exact=True).click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
