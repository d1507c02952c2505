"""What pictures are called: their names, tags and kind, through a running server."""

import io
import random
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from scenewise_models.captioning.people import SENSITIVE_WORDS
from scenewise_models.captioning.vocabulary import split_words
from scenewise_models.evaluation.subjects import holds_any, read_subjects
from scenewise_models.naming.lexicon import Lexicon

PORTRAITS = (
    "65046 20391 101443 84030 80294 59448 1018 94250 32088 14727 2422 85450 102105 58711 105985 31236 "
    "44726 40717 13161 95454 12682 74951 47732 97332 95531 93002 93127 51952 84353 50881 59989 68617 "
    "50174 99293 50139 88994 1746 2332 101237 84033 "
)
"""These pictures of wikipedia-val show people and no animal. The list is model-labelled."""


def scene_of(server, picture, **options):
    return server.http.post("/v1/scenes", files={"image": picture}, params=options).raise_for_status().json()


def names_in(scene):
    return [tag["name"] for tag in scene["tags"]] + [thing["label"] for thing in scene["objects"]]


@pytest.mark.parametrize(
    ("photo", "name", "broader"),
    [
        ("chameleon", "chameleon", "reptile"),
        ("owl", "owl", "bird"),
        ("sunflower", "sunflower", "flower"),
        ("balloon", "hot air balloon", "aircraft"),
        ("pancakes", "pancake", "food"),
        ("shuttle", "space shuttle", "spacecraft"),
    ],
)
def test_a_subject_beyond_the_80_classes_is_named_tagged_and_listed(server, photos, photo, name, broader):
    scene = scene_of(server, photos[photo])
    assert holds_any(scene["caption"], [name]), scene
    assert scene["kind"] == "photo"
    assert broader in [tag["name"] for tag in scene["tags"]]
    assert any(name in thing["label"] for thing in scene["objects"]), scene


def test_a_renamed_box_keeps_its_class_as_its_category(server, photos):
    owl = next(thing for thing in scene_of(server, photos["owl"])["objects"] if "owl" in thing["label"])
    assert owl["category"] == "bird"


def test_the_cup_of_the_readme_is_listed(server, photos):
    assert "cup" in [thing["category"] for thing in scene_of(server, photos["cup"])["objects"]]


def test_most_unseen_subjects_are_named(server, open_dir):
    subjects = read_subjects(open_dir / "subjects-val")[::3]
    captions = [server.caption(one.path.read_bytes()).json()["caption"] for one in subjects]
    assert np.mean([holds_any(text, one.names) for text, one in zip(captions, subjects, strict=True)]) > 0.4


def test_a_portrait_gets_no_animals_name_and_no_sensitive_word(server, open_dir, photos):
    lexicon, files = Lexicon.load(), [open_dir / f"wikipedia-val/{name}.jpg" for name in PORTRAITS.split()]
    animals = lexicon.kinds_of("animal")
    for picture in [*(file.read_bytes() for file in files), photos["man"], photos["woman"]]:
        scene = scene_of(server, picture, candidates=3)
        words = [word for one in scene["candidates"] for word in split_words(one["caption"])]
        assert SENSITIVE_WORDS.isdisjoint(words + split_words(" ".join(names_in(scene)))), scene
        named = [lexicon.forms[one][0] for one in words + names_in(scene) if one in lexicon.forms]
        assert not animals[named].any(), scene


def test_a_users_own_names_are_said_with_no_training(launch, photos, tmp_path):
    (tmp_path / "names.txt").write_text("goldfish\n  ranchu goldfish\nbuttermilk pancake\nwidget press\n")
    server = launch(names=tmp_path / "names.txt").wait_for()
    for photo, name in (("fish", "ranchu goldfish"), ("pancakes", "buttermilk pancake")):
        scene = scene_of(server, photos[photo])
        assert name in scene["caption"] and name in names_in(scene), scene
    assert not re.search("ranchu|buttermilk|widget", str(scene_of(server, photos["cat"])))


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

    pen = ImageDraw.Draw(drawn.setdefault("chart", Image.new("RGB", (640, 480), "white")))
    for start, end, colour in ((0, 150, "#4472c4"), (150, 270, "#ed7d31"), (270, 360, "#70ad47")):
        pen.pieslice((60, 60, 420, 420), start, end, colour)
        pen.text((460, 150 + start // 2), f"{(end - start) / 360:.0%} {words[start % 7]}", colour, font(24))

    pen = ImageDraw.Draw(drawn.setdefault("screenshot", Image.new("RGB", (1280, 800), "#f4f5f7")))
    pen.rectangle((0, 0, 1280, 60), "#24292f")
    pen.text((30, 18), "Settings      Account      Billing      Help", "white", font(22))
    for top in range(110, 750, 90):
        pen.rounded_rectangle((240, top, 1200, top + 70), 8, "white", "#d0d7de")
        pen.text((260, top + 22), " ".join(random.Random(top).choices(words, k=6)), "#24292f", font(20))
        pen.rounded_rectangle((1080, top + 16, 1180, top + 54), 6, "#2da44e")
    return drawn


@pytest.mark.parametrize(
    ("name", "caption"),
    [
        ("document", r"A (page of text|document)\."),
        ("logo", r'A logo that reads "NORVIK"\.'),
        ("chart", r'A pie chart( labeled ".+")?\.'),
        ("screenshot", r"A screenshot( of a (website|program))?\."),
        *((colour, r"A plain background\.") for colour in ("white", "black", "#3a7bd5")),
    ],
)
def test_a_graphics_caption_says_what_it_is_and_invents_no_scene(server, name, caption):
    graphics()[name].save(file := io.BytesIO(), "PNG")
    scene = scene_of(server, file.getvalue())
    assert re.fullmatch(caption, scene["caption"]), scene
    assert scene["objects"] == []
    assert scene["kind"] == name or "plain" in caption
