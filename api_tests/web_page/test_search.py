"""Searching, filtering and moving about."""

import io
import re
from urllib.parse import parse_qs, urlsplit

from PIL import ExifTags, Image, ImageDraw
from playwright.sync_api import expect

from .driving import follow, go_back, press


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")


def expect_first(page, name):
    expect(page.locator("#grid .tile-text").first).to_have_attribute("title", name)


def numbered_photos(route):
    """This listing has 100,000 photos, of which the first page holds 200."""
    later = "cursor" in route.request.url
    numbers = range(200, 100_000) if later else range(200)
    images = [{"id": str(n), "caption": f"Photo {n}"} for n in numbers]
    rest = {"count": 100_000, "next_cursor": None if later else "more", "undated": 0, "suggestions": []}
    route.fulfill(json={"images": images} | rest)


LONG_LISTING = [(r"/images\?", numbered_photos), ("/previews/", lambda route: route.fulfill(status=404))]


def test_search_and_its_hits_work_by_keyboard_alone(visit):
    page = visit("/#search?in=page")
    expect(page.locator(".tile img")).to_have_count(8)
    page.keyboard.press("/")
    page.keyboard.type("a wild bird")  # The name lacks "wild", so the hit is explained by what it shows.
    page.keyboard.press("ArrowDown")
    expect_first(page, "bird.jpg")
    expect(page.locator("#search")).not_to_have_class("busy")
    expect(page.locator("#grid .tile").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="bird.jpg")).to_be_visible()
    expect(page.locator(".why")).to_have_text(
        re.compile(r"a (strong|likely) match.*(closest object|as a whole)")
    )
    expect(page.locator("#detail")).not_to_contain_text(re.compile(r"\b0\.\d\d"))
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("photo="))
    expect(page.locator("#grid .tile").first).to_be_focused()


def test_a_new_query_drops_the_photo_that_was_searched_by(visit):
    page = visit("/#search?in=page&q=a+wild+bird&photo=bird.jpg")
    press(page, "More like this")
    expect(page.locator("#chips")).to_have_text("Like bird.jpg")
    expect(page.locator("#grid .tile")).to_have_count(7)
    search(page, "photos of cars")
    expect(page.locator("#found")).to_contain_text("match")
    expect(page.locator("#chips")).to_be_empty()
    page.locator("#grid .tile").first.click()
    expect(page.get_by_role("dialog", name="car.jpg")).to_be_visible()
    expect(page.locator(".why")).to_contain_text("The main words of your search are all in its name")


def test_real_matches_are_counted_and_the_closest_photos_are_offered_apart(visit, server):
    found = server.http.get("/v1/collections/page/search", params={"q": "a cat"}).json()
    page = visit("/#search?in=page&q=a+cat")
    expect(page.locator("#found")).to_have_text(re.compile(f"^{found['total']} match"))
    expect(page.locator("#closest")).to_be_hidden()
    press(page, "Show the closest photos that do not match")
    expect(page.locator("#closest .tile")).to_have_count(8 - found["total"])

    search(page, "a volcano")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    expect(page.locator("#found")).to_have_text("0 matches")
    expect(page.locator("#grid .tile")).to_have_count(0)
    page.get_by_role("list", name="Closest photos These are not matches.").get_by_role("button").first.click()
    expect(page.locator(".why")).to_contain_text("It is not a match")


def test_the_reading_of_a_query_is_shown_as_chips_that_can_be_removed(visit):
    page = visit("/#search?in=page&q=cat+2020")
    expect(page.locator("#found")).to_have_text("0 matches")
    press(page, "Take my words as typed")
    expect(page.locator("#chips")).to_have_text("Words as typed")
    go_back(page)
    press(page, "Remove: 2020")
    expect(page.get_by_role("searchbox")).to_have_value("cat")
    expect_first(page, "cat.jpg")
    assert page.evaluate("document.activeElement.id") == "search"


def test_filters_narrow_the_grid_and_survive_a_reload(visit):
    page = visit("/#search?in=page")
    press(page, "Filters")
    page.get_by_label("Taken until").fill("2012-06-01")
    expect(page.locator("#found")).to_have_text("3 photos")
    page.get_by_label("Metadata field").fill("album")
    page.get_by_label("Field's value").fill("trips")
    expect(page.locator("#found")).to_have_text("2 photos")
    page.reload()
    press(page, "Remove: Until 1 June 2012")
    expect(page.locator("#found")).to_have_text("7 photos")
    press(page, "Filters")
    page.get_by_label("Contains").fill("unicorn")
    press(page, "Clear the filters")
    expect(page.locator(".tile")).to_have_count(8)


def test_a_filter_that_finds_nothing_says_why(visit, collect):
    page = visit(f"/#search?in={collect('dog', 'cup')}&object=dogs")
    expect(page.locator("#notes")).to_contain_text("No photo is labelled “dogs”.")
    press(page, "Try “dog”")
    expect(page.locator("#found")).to_have_text("1 photo")
    press(page, "Remove: Contains dog")

    press(page, "Filters")
    page.get_by_label("Taken from").fill("2012-06-01")
    expect(page.locator("#notes")).to_contain_text("2 photos were left out for having no date taken.")
    press(page, "Show photos with no date")
    expect(page.locator("#found")).to_have_text("2 photos")


def test_back_undoes_one_filter_or_query_at_a_time(visit):
    page = visit("/#search?in=page")
    box = page.get_by_role("searchbox")
    for typed in ("ca", "cat"):  # These are one step, since the first was not submitted.
        box.fill(typed)
        expect(page).to_have_url(re.compile(f"q={typed}$"))
    page.keyboard.press("Enter")
    search(page, "dog")
    press(page, "Filters")
    page.get_by_label("Taken until").fill("2009-06-01")
    expect(page.locator("#found")).to_have_text("0 matches")

    for query, first in (("dog", "dog.jpg"), ("cat", "cat.jpg"), ("", "dog.jpg")):
        go_back(page)
        expect(box).to_have_value(query)
        expect_first(page, first)
        expect(page.get_by_label("Taken until")).to_have_value("")


def test_an_open_photo_has_an_address_and_back_closes_it(visit):
    page = visit("/#search?in=page&order=taken_asc")
    page.locator(".tile").first.click()
    expect(page.get_by_role("dialog", name="cat.jpg")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page).to_have_url(re.compile("photo=car.jpg"))
    page.reload()
    expect(page.get_by_role("dialog", name="car.jpg")).to_be_visible()
    expect(page.locator(".tile")).to_have_count(8)
    go_back(page)
    expect(page.locator("#detail")).to_be_hidden()
    expect(page.locator(".tile").nth(1)).to_be_focused()

    page = visit("/#search?in=page&photo=absent.jpg")
    expect(page.locator("#detail")).to_contain_text("This photo is not in the collection")
    press(page, "Close")
    expect(page).to_have_url(re.compile("#search\\?in=page$"))


def test_back_returns_to_the_same_scroll_position(visit):
    page = visit("/#search?in=page", routes=LONG_LISTING)
    expect(page.locator("#found")).to_have_text("100,000 photos")
    expect(page.locator("#activity")).to_be_empty()  # A banner would move the grid as it goes.
    page.evaluate("scrollTo(0, 3000)")
    tile = page.locator(".tile", has_text="Photo 67")
    expect(tile).to_be_in_viewport(ratio=1)
    box = tile.bounding_box()
    page.mouse.click(box["x"] + 10, box["y"] + 10)  # The tile's own `click` may scroll.
    expect(page.locator("#detail")).to_be_visible()
    go_back(page)
    expect(tile).to_be_focused()
    assert page.evaluate("scrollY") == 3000

    search(page, "a dog")
    expect(page.locator("#found")).to_contain_text("match")
    go_back(page)
    expect(tile).to_be_in_viewport()
    assert page.evaluate("scrollY") == 3000


def test_a_slow_reply_never_replaces_a_later_search(visit):
    held = []
    page = visit("/#search?in=page", routes=[("q=slow", lambda route: held.append(route))])
    with page.expect_request(re.compile("q=slow")):
        page.get_by_role("searchbox").fill("slow")
    search(page, "a cat")
    expect_first(page, "cat.jpg")
    held[0].fulfill(status=500)
    page.locator("#grid .tile").first.click()
    expect(page.locator("#detail textarea")).to_be_visible()
    expect(page.locator(".failure")).to_have_count(0)


def test_a_grid_of_100_000_photos_holds_only_the_rows_in_view(visit):
    page = visit("/#search?in=page", routes=LONG_LISTING)
    expect(page.locator("#found")).to_have_text("100,000 photos")
    page.locator(".tile").first.press("End")
    expect(page.locator("#grid")).to_have_css("--rows", "20000")
    page.keyboard.press("End")
    last = page.locator(".tile", has_text="Photo 99999")
    expect(last).to_be_focused()
    expect(last).to_be_in_viewport()
    page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
    expect(page.locator(".tile", has_text="Photo 50005")).to_be_in_viewport()
    expect(last).to_be_focused()
    assert page.locator(".tile").count() < 60


def test_following_a_long_grid_reads_only_the_pages_in_view(visit):
    numbers, cursors = list(range(1000)), []

    def listing(route):
        cursors.append(start := int(parse_qs(urlsplit(route.request.url).query).get("cursor", [0])[0]))
        images = [{"id": str(n), "caption": f"Photo {n}"} for n in numbers if n >= start][:200]
        following = str(after) if (after := int(images[-1]["id"]) + 1) < 1000 else None
        rest = {"count": len(numbers), "next_cursor": following, "undated": 0, "suggestions": []}
        route.fulfill(json={"images": images} | rest)

    def collections(route):
        route.fulfill(json={"collections": [{"name": "page", "count": 1, "version": str(len(numbers))}]})

    page = visit("/", routes=[*LONG_LISTING, (r"/images\?", listing), ("/collections$", collections)])
    for rows in (40, 80, 120):
        expect(page.locator("#grid")).to_have_css("--rows", str(rows))
        page.locator(".tile").first.press("End")
    focused = page.locator(".tile:focus")
    expect(page.locator("#grid")).to_have_css("--rows", "160")
    expect(focused).to_contain_text("Photo 599")
    cursors.clear()
    for gone in (3, 598):
        numbers.remove(gone)
    expect(page.locator("#found")).to_have_text("998 photos")
    expect(page.locator(".tile", has_text="Photo 598")).to_have_count(0)
    expect(focused).to_contain_text("Photo 599")
    expect(focused).to_be_in_viewport()
    assert min(cursors) == 400

    page.keyboard.press("Home")
    expect(page.locator(".tile-text").nth(3)).to_have_text("Photo 4")


def test_what_is_known_of_a_photo_leads_to_a_search(visit, server, collect, photos):
    name, exif = collect("cup"), Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (38, 43, 0), 3: "W", 4: (9, 8, 0)})
    Image.open(io.BytesIO(photos["cat"])).save(file := io.BytesIO(), "JPEG", exif=exif)
    server.add(name, file.getvalue(), id="cat.jpg", taken="2010-06-01").raise_for_status()
    page = visit(f"/#search?in={name}&photo=cat.jpg")
    for link, chip, found in (
        ("cat", "Shows cat", "1 photo"),
        ("Kind: photo", "Kind: photo", "2 photos"),
        ("1 June 2010", "Taken: 1 June 2010", "1 photo"),
        ("Lisbon", "Taken in Lisbon", "1 photo"),
    ):
        follow(page, link)
        expect(page.locator("#chips")).to_have_text(chip)
        expect(page.locator("#found")).to_have_text(found)
        go_back(page)


def test_the_text_in_a_picture_appears_once_it_is_read_and_leads_to_a_search(visit, server, collect):
    name, banner = collect("cup"), Image.new("RGB", (640, 240), "gold")
    ImageDraw.Draw(banner).text((40, 30), "Summer sale\nJuly 2021", "black", font_size=80)
    banner.save(file := io.BytesIO(), "PNG")
    server.add(name, file.getvalue(), id="banner.png").raise_for_status()
    page = visit(f"/#search?in={name}&photo=banner.png")
    follow(page, "July 2021")
    expect(page.locator("#chips")).to_have_text("Reads “July 2021”")
    expect(page.locator("#found")).to_have_text("1 photo")


def test_photos_are_browsed_by_date(visit, server, collect, photos):
    name = collect("cup")
    for label, taken in {"cat": "2019-07-02", "dog": "2019-07-30", "car": "2019-01-05"}.items():
        server.add(name, photos[label], id=f"{label}.jpg", taken=taken).raise_for_status()
    page = visit(f"/#dates?in={name}")
    months = ["July 2019 2 photos", "January 2019 1 photo", "With no date taken 1 photo"]
    expect(page.locator("#dates li")).to_have_text(months)
    expect(page.locator("#dates img")).to_have_count(3)
    follow(page, months[0])
    page.locator(".tile").first.click()
    expect(page.get_by_role("dialog", name="dog.jpg")).to_be_visible()
    expect(page.locator("#found")).to_have_text("2 photos")
