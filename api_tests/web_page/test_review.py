"""Reviewing and exporting alt text."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from scenewise_models.results import DOUBTFUL_BELOW

from .driving import captions, changed_reply, edit, follow, press, stored


def read_csv(saved):
    _, text = saved
    return {row["id"]: row["caption"] for row in csv.DictReader(text.splitlines())}


def without_news(server):
    """This route keeps the page from learning that the collections have changed."""
    listed = server.http.get("/v1/collections").json()
    return "/collections$", lambda route: route.fulfill(json=listed)


def test_a_caption_that_was_changed_meanwhile_is_shown_and_not_replaced(visit, server, collect):
    name = collect("cat", "car")
    page = visit(f"/#review?in={name}", routes=[without_news(server)])
    cat, car = (page.locator("#review-list li", has_text=f"{label}.jpg") for label in ("cat", "car"))
    car.get_by_role("textbox").fill("Mine")
    for photo_id in ("cat.jpg", "car.jpg"):
        edit(server, name, photo_id, "Theirs")

    press(cat, "Approve")
    expect(cat.get_by_role("textbox")).to_have_value("Theirs")
    press(car, "Save")
    expect(car).to_contain_text("this was changed meanwhile to “Theirs”")
    assert captions(server, name) == {"cat.jpg": "Theirs", "car.jpg": "Theirs"}
    press(car, "Save")
    expect(car).to_contain_text("Reviewed")
    assert captions(server, name)["car.jpg"] == "Mine"


def test_a_review_follows_other_windows_and_takes_in_new_photos(visit, server, collect, photos):
    name = collect("cat", "car")
    page = visit(f"/#review?in={name}")
    expect(page.get_by_text("That is the last one.")).to_be_visible()
    page.get_by_label("Alt text of car.jpg").focus()
    server.add(name, photos["dog"], id="dog.jpg").raise_for_status()
    edit(server, name, "car.jpg", "Theirs")
    server.http.delete(f"/v1/collections/{name}/images/cat.jpg").raise_for_status()
    expect(page.locator("#review-list h2")).to_have_text(["car.jpg", "dog.jpg"])
    expect(page.get_by_label("Alt text of car.jpg")).to_have_value("Theirs")
    expect(page.get_by_label("Alt text of car.jpg")).to_be_focused()


def test_restore_and_decorative_can_be_undone(visit, server, collect):
    name = collect("cat")
    (models,) = captions(server, name).values()
    edit(server, name, "cat.jpg", "Miso at home")
    page = visit(f"/#review?in={name}&reviewed=1")
    field = page.get_by_label("Alt text of cat.jpg")
    for action, text in (("Restore", models), ("Undo", "Miso at home"), ("Decorative", "")):
        press(page, action)
        expect(field).to_have_value(text)
        assert captions(server, name) == {"cat.jpg": text}
    expect(page.locator("#review-list .badge")).to_have_text("Decorative")
    press(page, "Undo")
    expect(field).to_have_value("Miso at home")

    field.fill(" ")
    field.press("Enter")
    expect(page.locator("#review-list .problem")).to_contain_text("Write a text, or choose Decorative")
    assert captions(server, name) == {"cat.jpg": "Miso at home"}


def test_holding_enter_approves_one_caption(visit, server, collect):
    name = collect("cat", "car", "dog")
    page = visit(f"/#review?in={name}")
    fields = page.locator("#review-list textarea")
    fields.first.focus()
    page.keyboard.down("Enter")
    expect(fields.nth(1)).to_be_focused()
    for _ in range(5):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.keyboard.type("x")
    press(page.locator("#review-list li").last, "Approve")  # Any earlier save is answered before this one.
    expect(page.locator("#review-list .badge")).to_have_text(["Reviewed", "Not saved", "Reviewed"])
    assert sum(photo["caption_edited"] for photo in stored(server, name)) == 2


def test_an_export_asks_about_unsaved_text_and_escape_cancels_an_edit(visit, server, collect, export):
    name = collect("cat", "car")
    models = captions(server, name)
    page = visit(f"/#review?in={name}")
    page.get_by_label("Alt text of cat.jpg").fill("Typed")
    press(page, "Open car.jpg")
    field = page.locator("#detail textarea")
    field.fill("A mistake")
    expect(page.locator("#review-list").get_by_label("Alt text of car.jpg")).to_have_value("A mistake")
    field.press("Escape")
    expect(field).to_have_value(models["car.jpg"])
    expect(field).to_be_visible()
    press(page, "Close")

    assert read_csv(export(page, "Export CSV", "Export anyway")) == models
    assert read_csv(export(page, "Export CSV", "Save and export")) == models | {"cat.jpg": "Typed"}


def test_alt_text_is_reviewed_least_confident_first_and_exported_safely(
    visit, server, collect, photos, export
):
    name = collect()
    for label in ("cat", "car", "sunflower"):
        server.add(name, photos[label], id=f"-{label}.jpg").raise_for_status()
    first, second, third = sorted(stored(server, name), key=lambda photo: photo["confidence"])
    formula = '=SUM(1, 2) "é"'
    page = visit(f"/#review?in={name}")
    rows = page.locator("#review-list li")
    expect(rows.locator("h2")).to_have_text([first["id"], second["id"], third["id"]])

    page.get_by_label(f"Alt text of {first['id']}").fill(formula)
    page.keyboard.press("Enter")
    expect(page.get_by_label(f"Alt text of {second['id']}")).to_be_focused()
    press(page, "Copy")
    expect(rows.first.get_by_role("button", name=re.compile("^Copied"))).to_be_visible()
    page.get_by_label(f"Alt text of {third['id']}").fill("")
    page.keyboard.press("ControlOrMeta+v")
    expect(page.get_by_label(f"Alt text of {third['id']}")).to_have_value(formula)
    page.keyboard.press("Escape")

    expected = {f"'{photo['id']}": photo["caption"] for photo in (second, third)}
    assert read_csv(export(page, "Export CSV")) == expected | {f"'{first['id']}": f"'{formula}"}
    lines = export(page, "Export JSON Lines")[1].splitlines()
    assert formula in [json.loads(line)["caption"] for line in lines]

    page.reload()
    expect(rows).to_have_count(2)
    press(page, "Suggest")
    suggestion = rows.first.locator(".chip").last
    suggestion.click()
    expect(rows.first.get_by_role("textbox")).to_have_value(suggestion.text_content())
    page.keyboard.press("Escape")
    page.get_by_label("Show reviewed").check()
    follow(page, "Search")
    expect(page.locator(".tile-text", has_text=formula)).to_be_visible()


def test_enter_goes_on_past_the_rows_that_are_listed(visit, server, collect, photos):
    name = collect()
    for number in range(22):
        server.add(name, photos["cat"], id=f"{number}.jpg").raise_for_status()
    page = visit(f"/#review?in={name}")
    fields = page.locator("#review-list textarea")
    expect(fields).to_have_count(20)
    fields.nth(19).press("Enter")
    expect(fields.nth(20)).to_be_focused()
    expect(fields).to_have_count(22)


@pytest.mark.usefixtures("detailed_model")
def test_detailed_captions_wait_to_be_checked(visit, server, collect):
    name, bar = collect("cat", "car", "dog", "cup"), DOUBTFUL_BELOW["quick"]
    confidences = {"cat.jpg": 0.1, "car.jpg": 0.2, "dog.jpg": bar - 0.01, "cup.jpg": bar}

    def with_confidences(reply):
        images = {photo["id"]: photo for photo in reply["images"]}
        return reply | {"images": [images[one] | {"confidence": confidences[one]} for one in confidences]}

    routes = [(r"/images\?", changed_reply(server, with_confidences)), without_news(server)]
    page = visit(f"/#review?in={name}", routes=routes)
    fields = page.locator("#review-list textarea")
    fields.nth(1).fill("Mine")
    page.route(re.compile("/captions/dog"), lambda _: None)
    with page.expect_request(re.compile("/captions/dog")):
        press(page, "Detail the doubtful ones")
    expect(page.locator("#detailing")).to_contain_text("1 of 2 photos.")
    page.unroute(re.compile("/captions/dog"))
    press(page, "Stop")
    expect(page.locator("#detailing")).to_contain_text("Stopped. 1 detailed caption waits")
    press(page, "Detail the doubtful ones")
    expect(page.locator("#detailing-text")).to_have_text(re.compile("^1 detailed caption waits"))
    press(page.locator("#review-list li").last, "Detailed")
    expect(page.get_by_text("Detailed, not saved")).to_have_count(3)
    expect(fields.nth(1)).to_have_value("Mine")
    assert not any(photo["caption_edited"] for photo in stored(server, name))

    detailed = server.http.get(f"/v1/collections/{name}/captions/cat.jpg", params={"style": "detailed"})
    fields.first.press("Enter")
    expect(fields.nth(1)).to_be_focused()
    assert captions(server, name)["cat.jpg"] == detailed.json()["caption"]
