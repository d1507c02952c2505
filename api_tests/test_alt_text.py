"""Caption options and the confidence."""

import io
import random
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

GENDERED = re.compile(r"\b(man|men|woman|women|boy|girl|lady|guy|his|her)s?\b", re.IGNORECASE)


def caption(server, photo, **options):
    return server.http.post("/v1/captions", files={"image": photo}, params=options)


def test_neutral_captions_keep_the_people_and_drop_their_gender(server, photos):
    people = [photos[name] for name in ("man", "woman", "astronaut")]
    usual = [caption(server, photo).json()["caption"] for photo in people]
    neutral = [caption(server, photo, people="neutral").json()["caption"] for photo in people]
    assert sum(bool(GENDERED.search(text)) for text in usual) >= 3, usual
    assert not any(map(GENDERED.search, neutral)), neutral
    assert sum(bool(re.search("person|people|child", text)) for text in neutral) >= 3, neutral


@pytest.mark.parametrize("most", [3, 6])
def test_a_short_caption_is_still_whole(server, photos, most):
    words = caption(server, photos["car"], max_words=most).json()["caption"].removesuffix(".").split()
    assert len(words) <= most
    assert words[-1] not in ("a", "the", "on", "in", "of", "with")


def test_candidates_differ_and_lead_with_the_caption(server, photos):
    reply = caption(server, photos["sunflower"], candidates=3).json()
    assert reply["candidates"][0] == {key: reply[key] for key in ("caption", "confidence")}
    said = {frozenset(one["caption"].lower().split()) - {"a", "the"} for one in reply["candidates"]}
    assert len(said) == 3


def test_alpha_and_the_beam_width_reach_the_decoder(server, photos):
    asked = [{}, {"alpha": 0}, {"alpha": 1}]
    assert len({caption(server, photos["cup"], **one).json()["confidence"] for one in asked}) == 3
    assert caption(server, photos["cup"], beam_width=1).json()["caption"].endswith(".")


def test_each_word_has_a_weight_for_each_object(server, photos):
    scene = server.http.post("/v1/scenes?attention=true", files={"image": photos["bird"]}).json()
    assert scene["caption"] == caption(server, photos["bird"]).json()["caption"]
    weights = np.array(scene["attention"])
    assert weights.shape == (len(scene["caption"].split()), len(scene["objects"]))
    assert weights.min() >= 0 and 0.05 < weights.sum(1).max() <= 1.001


def test_options_may_be_parts_of_the_form(server, photos):
    in_form = server.http.post("/v1/captions", files={"image": photos["car"]}, data={"max_words": "3"})
    assert in_form.json() == caption(server, photos["car"], max_words=3).json()


@pytest.mark.parametrize("place", ["params", "data"])
@pytest.mark.parametrize(("name", "value"), [("max_words", "2"), ("alpha", "nan"), ("people", "nobody")])
def test_a_wrong_option_is_named(server, photos, place, name, value):
    reply = server.http.post("/v1/captions", files={"image": photos["car"]}, **{place: {name: value}})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, name)


def graphics():
    font = ImageFont.load_default
    words = ["the", "annual", "report", "shows", "that", "costs", "fell", "in", "each", "region"]
    drawn = {colour: Image.new("RGB", (640, 480), colour) for colour in ("white", "black", "#3a7bd5")}

    pen = ImageDraw.Draw(drawn.setdefault("document", Image.new("RGB", (620, 877), "white")))
    for top in range(70, 800, 20):
        pen.text((60, top), " ".join(random.Random(top).choices(words, k=13)), "black", font(13))

    pen = ImageDraw.Draw(drawn.setdefault("logo", Image.new("RGB", (500, 500), "white")))
    pen.regular_polygon((250, 200, 110), 6, fill="#e4572e")
    pen.text((250, 380), "NORVIK", "#17255a", font(70), "mm")

    pen = ImageDraw.Draw(drawn.setdefault("screenshot", Image.new("RGB", (1280, 800), "#f4f5f7")))
    pen.rectangle((0, 0, 1280, 60), "#24292f")
    pen.text((30, 18), "Settings      Account      Billing      Help", "white", font(22))
    for top in range(110, 750, 90):
        pen.rounded_rectangle((240, top, 1200, top + 70), 8, "white", "#d0d7de")
        pen.text((260, top + 22), " ".join(random.Random(top).choices(words, k=6)), "#24292f", font(20))
        pen.rounded_rectangle((1080, top + 16, 1180, top + 54), 6, "#2da44e")
    return drawn


def test_graphics_get_a_low_confidence_and_photos_do_not(server, photos):
    for name, image in graphics().items():
        image.save(file := io.BytesIO(), "PNG")
        assert caption(server, file.getvalue()).json()["confidence"] < 0.1, name
    for name in ("ball", "bird", "car", "cat", "cup", "dog", "man", "pancakes"):
        assert caption(server, photos[name]).json()["confidence"] > 0.25, name
