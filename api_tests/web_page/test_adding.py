"""Adding and removing photos."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from .driving import answer, captions, edit, follow, give, press, refuse, stored


def test_adding_waits_when_told_lists_refusals_and_replaces_nothing(visit, server, collect, photos):
    name, refusals = collect(), [429, 503]
    files = {"trip/cat.jpg": photos["cat"], "trip/é/car.jpg": photos["car"], "trip/bad.jpg": b"%PDF-1.7"}

    def busy_at_first(route):
        refuse(route, refusals.pop(), "Wait.") if refusals else route.continue_()

    page = visit(f"/#add?in={name}", routes=[("/images$", busy_at_first)])
    page.get_by_label("Album").fill("Lisbon")
    give(page, files)
    press(page, "Add 3 photos")
    expect(page.locator("#add-progress-text")).to_have_text("2 photos added. 1 file refused.")
    expect(page.locator("#add-failures")).to_contain_text(re.compile("trip/bad.jpg.*PDF"))

    edit(server, name, "trip/é/car.jpg", "Our car")
    give(page, {"trip/cat.jpg": photos["dog"], "car.jpg": photos["car"]})
    press(page, "Add 2 photos")
    expect(page.locator("#add-progress-text")).to_have_text("1 photo added. 1 already there.")
    albums = {photo["id"]: photo["metadata"]["album"] for photo in stored(server, name)}
    assert albums == dict.fromkeys(["trip/cat.jpg", "trip/cat (2).jpg", "trip/é/car.jpg"], "Lisbon")
    assert not refusals

    press(page, "Remove them again")
    answer(page, "Remove")
    expect(page.locator("#toast")).to_have_text("Removed cat (2).jpg.")
    assert captions(server, name).keys() == {"trip/cat.jpg", "trip/é/car.jpg"}


def test_several_folders_are_listed_and_any_file_can_be_taken_out(visit, server, collect, photos):
    name = collect()
    page = visit(f"/#add?in={name}")
    first = {"one/cat.jpg": photos["cat"], "one/car.jpg": photos["car"]}
    give(page, first | {"one/notes.txt": b"x", "one/cat.NEF": b"x", "one/.thumbnails/cat.jpg": b"x"})
    for files in ({"two/dog.jpg": photos["dog"]}, {"three/cup.jpg": photos["cup"]}, first):
        give(page, files)
    groups = ["one 2 photos, 3 files passed over", "two 1 photo", "three 1 photo"]
    expect(page.locator("#add-list summary")).to_have_text(groups)
    page.get_by_text(groups[0]).click()
    expect(page.locator("#add-list li li", has_text="notes.txt")).to_contain_text("not in a picture format")
    press(page, "Take out one/car.jpg")
    press(page, "Take out three")
    press(page, "Add 2 photos")
    expect(page.locator("#add-progress-text")).to_have_text("2 photos added.")
    assert captions(server, name).keys() == {"one/cat.jpg", "two/dog.jpg"}


@pytest.mark.chromium_only
def test_real_folders_can_be_chosen_and_dragged(visit, photos, tmp_path):
    for name in ("chosen/cat.jpg", "chosen/é/car.jpg", "dragged/é/dog.jpg", "dragged/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(photos["cat"])
    page = visit("/#add")
    expect(page.locator("#add-form")).to_be_visible()
    page.set_input_files("#add-folder", tmp_path / "chosen")
    dragged = {"items": [], "files": [str(tmp_path / "dragged")], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": dragged})
    groups = ["chosen 2 photos", "dragged 1 photo, 1 file passed over"]
    expect(page.locator("#add-list summary")).to_have_text(groups)


def test_an_import_can_continue_and_its_collection_becomes_the_current_one(
    visit, collect, photos_dir, export
):
    name = collect()
    page = visit("/#add?in=page", routes=[("/images$", lambda route: route.abort())])
    expect(page.get_by_label("Add to collection")).to_have_value("page")
    page.get_by_label("Add to collection").fill(name)
    page.set_input_files("#add-files", [photos_dir / "cat.jpg", photos_dir / "car.jpg"])
    press(page, "Add 2 photos")
    expect(page.locator("#add-progress-text")).to_contain_text("2 not sent. The server cannot be reached.")
    page.unroute_all()
    press(page, "Continue")
    expect(page.locator("#add-progress-text")).to_have_text("2 photos added.")

    follow(page, "Alt text")
    expect(page.locator("#review-list li")).to_have_count(2)
    assert export(page, "Export CSV")[0] == f"{name}-alt-text.csv"
    page.get_by_label("Collection", exact=True).select_option("page")
    follow(page, "Add photos")
    expect(page.get_by_label("Add to collection")).to_have_value("page")


def test_a_photo_a_selection_and_a_collection_are_removed_only_when_confirmed(visit, server, collect):
    name = collect("cat", "car", "dog", "cup", "man")
    edit(server, name, "man.jpg", "Lav")
    page = visit(f"/#search?in={name}&photo=man.jpg")
    press(page, "Remove")
    expect(page.get_by_role("alertdialog")).to_contain_text("wrote or approved for 1 photo is deleted too")
    page.keyboard.press("Enter")  # Cancel has the focus.
    expect(page.get_by_role("alertdialog")).to_be_hidden()
    assert len(stored(server, name)) == 5
    press(page, "Remove")
    answer(page, "Remove")
    expect(page.locator("#found")).to_have_text("4 photos")
    expect(page.locator("#detail")).to_be_hidden()

    press(page, "Select")
    page.locator(".tile").first.click()
    page.locator(".tile").nth(2).click(modifiers=["Shift"])
    expect(page.locator("#selected")).to_have_text("3 selected")
    press(page, "Remove selected")
    answer(page, "Remove")
    expect(page.locator(".tile")).to_have_count(1)
    assert list(captions(server, name)) == ["cat.jpg"]

    expect(page.locator("#selection")).to_be_hidden()
    press(page, "Select")
    press(page, "Remove the collection")
    answer(page, "Remove")
    expect(page).not_to_have_url(re.compile(name))
    assert server.http.get(f"/v1/collections/{name}").status_code == 404


def test_duplicates_are_listed_and_the_best_copy_can_be_kept(visit, server, collect, photos):
    name = collect("cat", "car")
    Image.open(io.BytesIO(photos["cat"])).resize((300, 300)).save(smaller := io.BytesIO(), "JPEG")
    server.add(name, smaller.getvalue(), id="small.jpg").raise_for_status()
    page = visit(f"/#duplicates?in={name}")
    expect(page.locator("#duplicates li b")).to_have_text(["cat.jpg", "small.jpg"])
    expect(page.locator("#duplicates li").last).to_contain_text("A copy, 300")
    press(page, "Keep only cat.jpg")
    answer(page, "Remove")
    expect(page.get_by_role("heading", name="No duplicates")).to_be_visible()
    assert captions(server, name).keys() == {"cat.jpg", "car.jpg"}
