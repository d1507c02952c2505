"""The Describe view."""

import re

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from .driving import follow, give


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_given_photo_is_described_and_a_word_lights_its_regions(visit, server, photos, kind):
    asked = {"attention": True, "candidates": 3}
    scene = server.http.post("/v1/scenes", files={"image": photos["man"]}, params=asked).json()
    page = visit("/#search?in=page")
    expect(page.locator("#found")).to_have_text("8 photos")
    give(page, {"given.jpg": photos["man"]}, kind)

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
    """No browser here shows a TIFF, so this picture, of 128 x 128, is the server's rendition."""
    objects = [
        {"label": "person", "score": 0.9, "box": [0, 32, 64, 128]},
        {"label": "kite", "score": 0.8, "box": [96, 0, 128, 32]},
    ]
    relations = [{"subject": 0, "predicate": "holding", "object": 1, "score": 0.7}]

    def with_relation(route):
        scene = {"caption": "Kite.", "confidence": 0.5, "candidates": [], "attention": [[0, 1]]}
        route.fulfill(json=scene | {"tags": [], "objects": objects, "relations": relations})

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

    give(page, {"scan.jpg": b"%PDF-1.7 and so on"})
    expect(page.get_by_role("alert").filter(has_text="scan.jpg")).to_contain_text("PDF")


def test_a_turned_picture_is_shown_upright_as_the_server_sees_it(visit, tmp_path):
    page = visit("/#describe")
    expect(page.get_by_text("Drop or paste a photo")).to_be_visible()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    for height, name in enumerate(["turned.jpg", "turned.png", "turned.webp"], 100):
        Image.new("RGB", (200, height), "teal").save(tmp_path / name, exif=exif)
        page.set_input_files("#describe-file", tmp_path / name)
        expect(page.locator(".figure img")).to_have_js_property("naturalWidth", height)


@pytest.mark.usefixtures("detailed_model")
def test_a_detailed_caption_is_steered_by_context_and_tags_lead_to_a_search(visit, server, photos):
    page = visit("/#describe?in=page")
    give(page, {"cat.jpg": photos["cat"]})
    expect(page.locator(".word").first).to_be_visible()
    page.get_by_role("checkbox", name="Detailed").check()
    page.get_by_label("Context").press_sequentially("Our cat Miso")
    with page.expect_request(re.compile(r"style=detailed&context=Our\+cat\+Miso")):
        page.keyboard.press("Enter")
    asked = {"style": "detailed", "context": "Our cat Miso"}
    scene = server.http.post("/v1/scenes", files={"image": photos["cat"]}, params=asked).json()
    expect(page.locator(".caption")).to_have_text(scene["caption"])

    follow(page, "cat")
    expect(page.locator("#chips")).to_have_text("Shows cat")
    expect(page.locator("#found")).to_have_text("1 photo")
