"""Which changes leave a picture the same picture."""

import numpy as np
import pytest
from messy_folders import analysed, jpeg, next_in_burst, opened, tagged, turned
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from scenewise.storage.likeness import Likeness, Sight, likeness, tone_of, tones_near

NOON = "2024:07:14 12:00:00"


def sight(data):
    new = analysed(data)
    return Sight(new.photo.content_hash, new.photo.width, new.photo.height, new.photo.taken, new.preview)


def blinking(data):
    image = opened(data).convert("RGB")
    x, y, side = image.width // 2, image.height // 2, image.width // 50
    image.paste(tuple((value + 128) % 256 for value in image.getpixel((x, y))), (x, y, x + side, y + side))
    return jpeg(image)


def trimmed_and_turned(data):
    image = opened(data)
    return jpeg(image.crop((0, 0, image.width, (image.height - 1) // 16 * 16 + 1)).rotate(-90, expand=True))


CHANGES = {
    "a rating": (lambda data: tagged(data, Rating=5), Likeness.SAME_PIXELS),
    "a date that is a second later": (lambda data: tagged(data, "2024:07:14 12:00:01"), Likeness.SAME_PIXELS),
    "an orientation tag": (lambda data: tagged(data, Orientation=6), Likeness.TURNED),
    "a turn and a new date": (
        lambda data: tagged(data, "2019:01:01 08:00:00", Orientation=8),
        Likeness.TURNED,
    ),
    "turned pixels": (turned, Likeness.TURNED),
    "a turn that trims": (trimmed_and_turned, Likeness.TURNED),
    "a lower quality": (lambda data: jpeg(opened(data), 60), Likeness.SAVED_AGAIN),
    "a hand that moved": (next_in_burst, Likeness.DIFFERENT),
    "a detail that moved": (blinking, Likeness.DIFFERENT),
    "a tripod's next second": (
        lambda data: tagged(jpeg(opened(data)), "2024:07:14 12:00:01"),
        Likeness.DIFFERENT,
    ),
    "another exposure": (
        lambda data: jpeg(ImageEnhance.Brightness(opened(data)).enhance(1.1)),
        Likeness.DIFFERENT,
    ),
    "a mirror image": (lambda data: jpeg(ImageOps.mirror(opened(data))), Likeness.DIFFERENT),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_picture_is_told_from_its_neighbours_and_found_after_an_edit(change, photos):
    make, expected = CHANGES[change]
    for name, data in photos.items():
        before = sight(data := tagged(jpeg(opened(data).convert("RGB"), 92), NOON))
        after = sight(make(data))
        assert likeness(before, after) == likeness(after, before) == expected, name
        if expected and change != "a turn that trims":
            assert tone_of(after.preview) in tones_near(tone_of(before.preview)), name


def test_two_documents_that_differ_in_one_digit_are_different():
    def receipt(total):
        ImageDraw.Draw(page := Image.new("RGB", (1170, 2532), "white")).text(
            (90, 900), total, "black", font_size=40
        )
        return sight(jpeg(page))

    assert likeness(receipt("Total 18.50"), receipt("Total 13.50")) == Likeness.DIFFERENT


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 2)])
def test_a_picture_of_any_shape_can_be_compared(size):
    dark, light = (sight(jpeg(Image.fromarray(np.full(size, level, np.uint8)))) for level in (20, 200))
    assert likeness(dark, light) == Likeness.DIFFERENT and tone_of(dark.preview) != tone_of(light.preview)
