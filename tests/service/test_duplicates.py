"""Copies of one picture are grouped, and pictures that only look alike are not."""

import json
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.lookalikes import COPIES, OTHER_SCREENS, OTHER_SHOTS, chat, saved
from hypothesis import given
from hypothesis import strategies as st
from messy_folders import analysed, jpeg, opened, tagged
from PIL import Image, ImageDraw, ImageOps
from stored_photos import MODEL, new

from scenewise.cli import main
from scenewise.domain.duplicates import Link, Linked, group
from scenewise.domain.photos import Edit
from scenewise.errors import TooLarge
from scenewise.storage.duplicates import finder
from scenewise.storage.duplicates.comparison import View, compare
from scenewise.storage.likeness import Sight


def relation(one, other):
    def view(data):
        photo = (made := analysed(data)).photo
        return View(Sight(photo.content_hash, photo.width, photo.height, photo.taken, made.preview))

    return compare(view(one), view(other), may_be_cropped=True)


def put(store, **files):
    made = {photo_id: analysed(data) for photo_id, data in files.items()}
    store.put("c", MODEL, [replace(one, photo=replace(one.photo, id=key)) for key, one in made.items()])


def groups(store):
    while (found := store.duplicates.find("c", 100, 0)).pending:
        pass
    return [[(photo.id, photo.match) for photo in one.photos] for one in found.groups]


@pytest.mark.parametrize("name", ["cat", "car", "sunflower"])
def test_copies_are_told_from_other_shots(name, photos):
    image, random = opened(photos[name]).convert("RGB"), np.random.default_rng(0)
    for kind, make in (COPIES | OTHER_SHOTS).items():
        expected = None if kind in OTHER_SHOTS else "part" if "cropped" in kind else "copy"
        assert relation(make(image, random), photos[name]) == expected, kind
    for other in (
        ImageOps.mirror(image),
        ImageOps.grayscale(image),
        image.resize(image.size, box=(9, 9, 200, 200)),
    ):
        assert relation(jpeg(other), photos[name]) is None


def test_screenshots_that_differ_in_one_digit_are_no_copies():
    def table(digit):
        pen = ImageDraw.Draw(screen := Image.new("RGB", (1920, 1080), "white"))
        for row in range(12):
            pen.text((20, 30 * row), f"Invoice {row}   4{digit if row == 5 else 0}.50", "black", font_size=13)
        return saved(screen, kind="BMP")

    assert relation(table(3), table(8)) is None
    for kind, change in OTHER_SCREENS.items():
        assert relation(saved(chat(0, **change)), saved(chat(0))) is None, kind
    assert relation(saved(chat(0).reduce(2)), saved(chat(0))) == "copy"


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 2), (40, 30)])
def test_a_picture_of_any_shape_can_be_compared(size, photos):
    odd = jpeg(opened(photos["cat"]).resize(size))
    assert relation(odd, photos["car"]) is relation(photos["car"], odd) is None


def test_groups_follow_adds_and_deletes_across_short_turns(store, photos, monkeypatch):
    monkeypatch.setattr(finder, "_TURN_SECONDS", 0)
    monkeypatch.setattr(finder, "_TURNS_PER_LOADING", 0)
    cat, car = opened(photos["cat"]), photos["car"]
    put(store, part=jpeg(cat.crop((30, 20, cat.width, cat.height))), car=car, small=jpeg(cat.reduce(2)))
    store.put("c", MODEL, [new("no preview")])
    assert store.duplicates.find("c", 100, 0).pending == 3
    assert groups(store) == [[("small", "original"), ("part", "cropped")]]
    put(store, cat=photos["cat"], **{f"car {n}": car for n in range(9)})
    cars, cats = groups(store)
    assert len(cars) == 10 and cats == [("cat", "original"), ("part", "cropped"), ("small", "copy")]
    for photo_id in ("car", *(f"car {n}" for n in range(7)), "small"):
        store.delete("c", photo_id)
    put(store, part=photos["dog"])
    store.edit("c", "car 8", Edit(caption="Mine."))
    assert groups(store) == [[("car 8", "original"), ("car 7", "identical")]]


def test_a_copy_with_no_date_does_not_unite_two_shots_from_a_tripod(store, photos, database_url, capsys):
    first, second = (jpeg(opened(photos["cat"]), quality) for quality in (90, 91))
    dated = {"first": tagged(first, "2024:07:14 12:00:00"), "second": tagged(second, "2024:07:14 12:00:01")}
    put(store, stripped=first, **dated)
    main(["duplicates", "--json", "--collection", "c", "--database-url", database_url])
    (line,) = capsys.readouterr().out.splitlines()
    assert [photo["id"] for photo in json.loads(line)["photos"]] == ["first", "stripped"]


_KEYS = st.integers(0, 6)


@given(st.lists(st.builds(Link, _KEYS, _KEYS, st.sampled_from(["copy", "part", "whole"]))))
def test_any_links_put_a_photo_in_at_most_one_group_with_one_original(links):
    photos = {key: Linked(str(key), 10 + key % 3, 10, None, False, False) for key in range(7)}
    found = group(photos, links)
    keys = [key for members in found for key in members]
    assert len(keys) == len(set(keys))
    assert all(
        [match == "original" for match in one.values()] == [True] + [False] * (len(one) - 1) for one in found
    )


def test_a_collection_that_is_too_large_to_compare_is_refused(store, monkeypatch):
    monkeypatch.setattr("scenewise.storage.duplicates.finder._MOST_PHOTOS", 1)
    store.put("c", MODEL, [new(1), new(2)])
    with pytest.raises(TooLarge, match="up to 1 photos"):
        store.duplicates.find("c", 10, 0)
