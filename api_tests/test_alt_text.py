"""Caption options and the confidence."""

import io
import re

import numpy as np
import pytest
from PIL import Image

GENDERED = re.compile(r"\b(man|men|woman|women|boy|girl|lady|guy|his|her)s?\b", re.IGNORECASE)


def caption(server, photo, **options):
    return server.http.post("/v1/captions", files={"image": photo}, params=options)


def test_neutral_captions_keep_the_people_and_drop_their_gender(server, photos):
    Image.open(io.BytesIO(photos["woman"])).crop((110, 10, 240, 150)).save(face := io.BytesIO(), "PNG")

    def candidates(photo, people):
        reply = caption(server, photo, people=people, candidates=3).json()
        return " ".join(one["caption"] for one in reply["candidates"])

    people = [photos["man"], photos["woman"], face.getvalue()]
    usual, neutral = ([candidates(photo, how) for photo in people] for how in ("described", "neutral"))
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


def test_plain_photos_are_captioned_with_confidence(server, photos):
    for name in ("ball", "bird", "car", "cat", "cup", "dog", "man", "pancakes"):
        assert caption(server, photos[name]).json()["confidence"] > 0.25, name
