"""The web page, in real Chromium. SCENEWISE_TEST_CHROMIUM names the browser if it is not on PATH."""

import base64
import csv
import json
import os
import re
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1"> & <b>bold'
ODD_ID = f"旅行 #1?/100% {MARKUP}.jpg"
PHONE = {"viewport": {"width": 360, "height": 720}, "is_mobile": True, "has_touch": True}
GIVE_FILE = """([kind, data]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "given.jpg"));
    document.body.dispatchEvent(kind === "drop"
        ? new DragEvent(kind, {dataTransfer: transfer, bubbles: true})
        : new ClipboardEvent(kind, {clipboardData: transfer, bubbles: true}));
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(os.environ.get("SCENEWISE_TEST_CHROMIUM", "chromium"))
    if not path:
        pytest.skip("needs Chromium: install chromium, or name the browser in SCENEWISE_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, server):
    """Opens a page, which may not throw, break its security policy or ask another host for anything."""
    contexts, faults = [], []

    def visit(address, at=server, routes=(), **options):
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(permissions=permissions, reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        own = (at.url, "blob:", "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        for pattern, handler in routes:
            page.route(re.compile(pattern), handler)
        page.goto(at.url + address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="module", autouse=True)
def collection(browser, server, photos):
    """`page` holds eight photos as LABEL.jpg, taken in successive years. The cat's album is `pets`."""
    for year, label in enumerate(("cat", "car", "shuttle", "cup", "sunflower", "bird", "man", "dog"), 2010):
        metadata = {"album": "pets" if label == "cat" else "trips", "taken": f"{year}-06-01T12:00:00"}
        server.add("page", photos[label], id=f"{label}.jpg", metadata=json.dumps(metadata)).raise_for_status()
    yield
    for one in server.http.get("/v1/collections").json()["collections"]:
        if one["name"].startswith("page"):
            server.http.delete(f"/v1/collections/{one['name']}")


def stored(server, collection, **params):
    return server.http.get(f"/v1/collections/{collection}/images", params=params).json()["images"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def as_file(name, data):
    return {"name": name, "mimeType": "image/jpeg", "buffer": data}


def refuse(route, status, message):
    route.fulfill(status=status, headers={"Retry-After": "1"}, json={"error": {"message": message}})


def check_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_given_photo_is_described_and_a_word_lights_its_regions(visit, server, photos, kind):
    asked = {"attention": True, "candidates": 3}
    scene = server.http.post("/v1/scenes", files={"image": photos["man"]}, params=asked).json()
    page = visit("/#search?in=page")
    expect(page.locator("#found")).to_have_text("8 photos")
    page.evaluate(GIVE_FILE, [kind, base64.b64encode(photos["man"]).decode()])

    expect(page.locator(".caption")).to_have_text(scene["caption"])
    expect(page.locator(".swatch")).to_contain_text([thing["label"] for thing in scene["objects"]])
    expect(page.locator(".tag").first).to_have_text(scene["objects"][0]["label"])
    expect(page.locator(".figure")).to_be_in_viewport(ratio=1)
    page.locator(".word").nth(1).hover()
    expect(page.locator(".readout")).to_contain_text("Looked at")
    holes = page.locator("mask rect[opacity]").evaluate_all("all => all.map(r => +r.getAttribute('opacity'))")
    weights = scene["attention"][1]
    assert holes == pytest.approx([weight / max(1 - sum(weights), *weights) for weight in weights])


def test_boxes_and_arrows_are_drawn_where_the_server_says(visit, tmp_path):
    """Chromium cannot show a TIFF, so this picture, of 128 x 128, is the server's rendition."""
    objects = [
        {"label": "person", "score": 0.9, "box": [0, 32, 64, 128]},
        {"label": "kite", "score": 0.8, "box": [96, 0, 128, 32]},
    ]
    relations = [{"subject": 0, "predicate": "holding", "object": 1, "score": 0.7}]

    def with_relation(route):
        scene = {"caption": "Kite.", "confidence": 0.5, "candidates": [], "attention": [[0, 1]]}
        route.fulfill(json=scene | {"objects": objects, "relations": relations})

    page = visit("/#describe", routes=[("/scenes", with_relation)])
    expect(page.get_by_text("Drop or paste a photo")).to_be_visible()
    Image.new("RGB", (128, 128), "teal").save(tmp_path / "square.tif")
    page.set_input_files("#describe-file", tmp_path / "square.tif")

    expect(page.locator(".predicate")).to_have_text("holding")
    expect(page.locator(".figure img")).to_have_js_property("naturalWidth", 128)
    side = page.locator(".figure").bounding_box()["width"]
    box = [float(page.locator(".box").first.get_attribute(name)) for name in ("x", "y", "width", "height")]
    assert box == pytest.approx([0, side / 4, side / 2, side * 3 / 4], abs=1)
    path = [float(one) for one in re.findall(r"-?[\d.]+", page.locator(".arrow").get_attribute("d"))]
    assert path[:2] + path[-2:] == pytest.approx([side / 4, side * 5 / 8, side * 7 / 8, side / 8], abs=1)

    page.set_input_files("#describe-file", as_file("scan.jpg", b"%PDF-1.7 and so on"))
    expect(page.get_by_role("alert").filter(has_text="scan.jpg")).to_contain_text("PDF")


def test_a_turned_picture_is_shown_upright_as_the_server_sees_it(visit, tmp_path):
    page = visit("/#describe")
    expect(page.get_by_text("Drop or paste a photo")).to_be_visible()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    for height, name in enumerate(["turned.jpg", "turned.png", "turned.webp"], 100):
        Image.new("RGB", (200, height), "teal").save(tmp_path / name, exif=exif)
        page.set_input_files("#describe-file", tmp_path / name)
        expect(page.locator(".figure img")).to_have_js_property("naturalWidth", height)


def test_search_and_its_hits_work_by_keyboard_alone(visit):
    page = visit("/#search?in=page")
    expect(page.locator(".tile img")).to_have_count(8)
    page.keyboard.press("/")
    page.keyboard.type("a wild bird")  # The name lacks "wild", so the hit is explained by what it shows.
    expect(page).to_have_url(re.compile(r"q=a\+wild\+bird"))
    expect(page.locator("#search")).not_to_have_class("busy")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="bird.jpg")).to_be_visible()
    expect(page.locator(".why")).to_contain_text(re.compile("is closest to|as a whole"))
    page.keyboard.press("Escape")
    expect(page.locator(".tile").first).to_be_focused()

    page.keyboard.press("Enter")
    page.get_by_role("button", name="More like this").press("Enter")
    expect(page.locator("#found")).to_have_text("7 matches")
    expect(page.locator("#chips")).to_have_text("Like bird.jpg")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("a wild bird")


def test_an_exact_hit_says_that_its_words_matched(visit):
    page = visit("/#search?in=page&q=photos+of+birds")
    page.locator(".tile").first.click()
    expect(page.get_by_role("dialog", name="bird.jpg")).to_be_visible()
    expect(page.locator(".why")).to_contain_text("The main words of your search are all in its name")


def test_filters_narrow_the_grid_and_survive_a_reload(visit):
    page = visit("/#search?in=page")
    press(page, "Filters")
    page.get_by_label("Taken until").fill("2012-06-01")
    expect(page.locator("#found")).to_have_text("3 photos")
    page.get_by_label("Metadata field").fill("album")
    page.get_by_label("Field's value").fill("trips")
    expect(page.locator("#found")).to_have_text("2 photos")
    page.reload()
    press(page, "Remove: Until 2012-06-01")
    expect(page.locator("#found")).to_have_text("7 photos")
    press(page, "Filters")
    page.get_by_label("Contains").fill("unicorn")
    press(page, "Clear the filters")
    expect(page.locator(".tile")).to_have_count(8)


def test_a_slow_reply_never_replaces_a_later_search(visit):
    page = visit("/#search?in=page&weak=1", routes=[("q=slow", lambda _: None)])
    with page.expect_request(re.compile("q=slow")):
        page.get_by_role("searchbox").fill("slow")
    with page.expect_event("requestfailed", lambda sent: "q=slow" in sent.url):
        page.get_by_role("searchbox").fill("a dog")
    expect(page.locator("#found")).to_have_text("8 matches")
    expect(page.locator(".failure")).to_have_count(0)


def test_a_grid_of_100_000_photos_holds_only_the_rows_in_view(visit):
    def listing(route):
        later = "cursor" in route.request.url
        numbers = range(200, 100_000) if later else range(200)
        images = [{"id": str(n), "caption": f"Photo {n}", "metadata": {}} for n in numbers]
        route.fulfill(json={"images": images, "count": 100_000, "next_cursor": None if later else "more"})

    routes = [(r"/images\?", listing), ("/previews/", lambda route: route.fulfill(status=404))]
    page = visit("/#search?in=page", routes=routes)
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


def test_adding_waits_when_told_lists_refusals_and_replaces_nothing(visit, server, photos, tmp_path):
    files = {"cat.jpg": photos["cat"], "é/car.jpg": photos["car"], "bad.jpg": b"%PDF-1.7", "notes.txt": b"x"}
    for name, data in (files | {".thumbnails/cat.jpg": photos["cat"]}).items():
        (path := tmp_path / "trip" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    refusals = [429, 503]

    def busy_at_first(route):
        refuse(route, refusals.pop(), "Wait.") if refusals else route.continue_()

    page = visit("/#add", routes=[("/images$", busy_at_first)])
    page.get_by_label("Add to collection").fill("page-added")
    page.get_by_label("Album").fill("Lisbon")
    page.set_input_files("#add-folder", tmp_path / "trip")
    press(page, "Add 3 photos")
    expect(page.locator("#add-progress-text")).to_have_text("2 photos added. 1 file refused.")
    expect(page.locator("#add-failures")).to_contain_text(re.compile("trip/bad.jpg.*PDF"))

    (tmp_path / "trip/cat.jpg").write_bytes(photos["dog"])
    dragged = {"items": [], "files": [str(tmp_path / "trip")], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": dragged})
    press(page, "Add 3 photos")
    expect(page.locator("#add-progress-text")).to_contain_text("1 photo added. 1 already there.")
    albums = {photo["id"]: photo["metadata"]["album"] for photo in stored(server, "page-added")}
    assert albums == dict.fromkeys(["trip/cat.jpg", "trip/cat (2).jpg", "trip/é/car.jpg"], "Lisbon")
    assert not refusals
    press(page, "See the photos")
    expect(page.locator(".tile img")).to_have_count(3)


def test_an_import_that_loses_the_server_can_continue(visit, photos):
    page = visit("/#add", routes=[("/images$", lambda route: route.abort())])
    page.get_by_label("Add to collection").fill("page-continued")
    page.set_input_files("#add-files", [as_file(f"{label}.jpg", photos[label]) for label in ("cat", "car")])
    press(page, "Add 2 photos")
    expect(page.locator("#add-progress-text")).to_contain_text("2 not sent. The server cannot be reached.")
    page.unroute_all()
    press(page, "Continue")
    expect(page.locator("#add-progress-text")).to_have_text("2 photos added.")


def test_a_reviewer_is_shown_anothers_change_before_replacing_it(visit, server, photos):
    server.add("page-shared", photos["cat"], id="cat.jpg").raise_for_status()
    page = visit("/#review?in=page-shared")
    page.get_by_label("Alt text of cat.jpg").fill("Mine")
    server.http.patch("/v1/collections/page-shared/images/cat.jpg", json={"caption": "Theirs"})
    press(page, "Save")
    expect(page.locator("#review-list")).to_contain_text("Someone else has changed this to “Theirs”")
    assert stored(server, "page-shared")[0]["caption"] == "Theirs"
    press(page, "Save")
    expect(page.locator("#review-list li")).to_contain_text("Reviewed")
    assert stored(server, "page-shared")[0]["caption"] == "Mine"


def test_alt_text_is_reviewed_least_confident_first_and_exported_safely(visit, server, photos):
    for label in ("cat", "car", "sunflower"):
        server.add("page-review", photos[label], id=f"-{label}.jpg").raise_for_status()
    first, second, third = sorted(stored(server, "page-review"), key=lambda photo: photo["confidence"])
    formula = '=SUM(1, 2) "é"'
    page = visit("/#review?in=page-review")
    rows = page.locator("#review-list li")
    expect(rows.locator("h2")).to_have_text([first["id"], second["id"], third["id"]])

    page.get_by_label(f"Alt text of {first['id']}").fill(formula)
    page.keyboard.press("Enter")
    expect(page.get_by_label(f"Alt text of {second['id']}")).to_be_focused()
    press(page, "Copy")
    expect(rows.first).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == formula

    with page.expect_download() as download:
        press(page, "Export CSV")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        exported = {row["id"]: row["caption"] for row in csv.DictReader(file)}
    expected = {f"'{photo['id']}": photo["caption"] for photo in (second, third)}
    assert exported == expected | {f"'{first['id']}": f"'{formula}"}
    with page.expect_download() as download:
        press(page, "Export JSON Lines")
    assert formula in [
        json.loads(line)["caption"] for line in download.value.path().read_bytes().splitlines()
    ]

    page.reload()
    expect(rows).to_have_count(2)
    page.get_by_label("Show reviewed").check()
    press(page, "Restore")
    expect(page.get_by_label(f"Alt text of {first['id']}")).to_have_value(first["caption"])
    rows.first.get_by_role("button", name="Suggest").click()
    suggestion = rows.first.locator(".chip").last
    suggestion.click()
    expect(page.get_by_label(f"Alt text of {first['id']}")).to_have_value(suggestion.text_content())


def test_captions_ids_and_metadata_are_shown_as_text(visit, server, photos):
    server.add(
        "page-text", photos["cat"], id=ODD_ID, metadata=json.dumps({MARKUP: MARKUP})
    ).raise_for_status()
    page = visit("/#search?in=page-text")
    page.locator(".tile:has(img)").click()
    expect(page.locator("dd")).to_contain_text([ODD_ID, MARKUP])
    page.locator("#detail textarea").fill(MARKUP)
    press(page, "Save")
    expect(page.locator(".tile-text")).to_have_text(MARKUP)
    assert stored(server, "page-text")[0]["caption"] == MARKUP
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_waiting_empty_and_failed_states_say_what_to_do(visit):
    routes = [
        ("/status", lambda route: refuse(route, 503, "Loading.")),
        ("/collections$", lambda route: route.fulfill(json={"collections": []})),
    ]
    page = visit("/", routes=routes)
    expect(page.locator("#waiting")).to_contain_text("Waiting for the server, which says: Loading.")
    page.unroute(re.compile("/status"))
    expect(page.locator("#search-notice")).to_contain_text("scenewise serve ~/Pictures")
    check_accessible(page)

    page = visit("/#search?in=page", routes=[(r"/images\?", lambda route: refuse(route, 409, "Reindex it."))])
    expect(page.locator(".failure")).to_contain_text("Reindex it.")
    page.unroute_all()
    press(page, "Try again")
    expect(page.locator(".tile")).to_have_count(8)


def test_a_key_opens_a_served_folder_with_its_originals(visit, launch, photos, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/cat.jpg").write_bytes(photos["cat"])
    locked = launch(tmp_path / "folder", api_keys="sesame:read").wait_for()
    assert locked.http.post("/page/rendition", files={"image": photos["cat"]}).status_code == 401
    page = visit("/", at=locked)
    key = page.get_by_label("API key", exact=True)
    key.fill("wrong")
    key.press("Enter")
    expect(page.locator("#key-refused")).to_contain_text("did not accept")
    check_accessible(page)
    key.fill("sesame")
    key.press("Enter")
    expect(page.locator(".tile img")).to_have_count(1)

    page.reload()
    page.locator(".tile").click()
    expect(page.get_by_role("link", name="Open original")).to_have_attribute("href", re.compile("^blob:"))
    press(page, "Approve")
    expect(page.locator("#detail .problem")).to_have_text("This API key may only read.")
    press(page, "Close")
    press(page, "Forget key")
    expect(key).to_be_visible()


@pytest.mark.parametrize(
    "device", [{}, PHONE | {"color_scheme": "dark"}], ids=["light desktop", "dark phone"]
)
def test_every_view_is_accessible_and_fits_the_screen(visit, photos, device):
    page = visit("/#search?in=page&q=a+car&weak=1", **device)
    press(page, "Filters")
    expect(page.locator("#found")).to_have_text("8 matches")
    check_accessible(page)
    page.locator(".tile").first.click()
    expect(page.locator("#detail textarea")).to_be_visible()
    check_accessible(page)
    press(page, "Close")

    page.get_by_role("link", name="Describe").click()
    page.set_input_files("#describe-file", as_file("car.jpg", photos["car"]))
    expect(page.locator(".caption")).to_be_visible()
    check_accessible(page)
    for link, landmark in (("Alt text", "#review-list li"), ("Add photos", "#add-form")):
        page.get_by_role("link", name=link).click()
        expect(page.locator(landmark).first).to_be_visible()
        check_accessible(page)


def test_the_api_reference_loads_nothing_from_another_host(visit):
    page = visit("/docs")
    page.get_by_text("/v1/captions", exact=True).click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
