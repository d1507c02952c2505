"""Two photos are the same picture if their previews agree, so no original is needed to recognise one.

A search vector cannot tell this, because it is made to ignore what sets two shots of a burst apart.
"""

import io
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np
from PIL import Image

from scenewise.domain.dates import are_of_one_burst

_CELL_PIXELS, _MIN_CELLS = 4, 8
"""Previews are compared in cells of this many pixels a side, over which the noise of JPEG averages out."""
_MAX_RMS_ERROR, _MAX_ERRORS = 1.2, (7, 14, 14)
"""Saving at JPEG quality 60 stays within these: the error in Y, and a cell's errors in Y, Cb and Cr."""
_JPEG_BLOCK = 16
_RINGS, _RING_WIDTH, _TONE_BASE = 4, 4, 512

_Part = tuple[float, float, float, float]
"""The left, top, width and height of a box, in shares of its picture."""
_WHOLE: _Part = (0, 0, 1, 1)


class Likeness(IntEnum):
    DIFFERENT = 0
    SAVED_AGAIN = 1
    """The previews are nearly equal. So are those of two shots of a still scene from a tripod."""
    TURNED = 2
    SAME_PIXELS = 3
    SAME_FILE = 4


@dataclass(frozen=True)
class Sight:
    """What is known of a picture without its file. The size is the upright original's."""

    content_hash: str
    width: int
    height: int
    taken: str | None
    preview: bytes


def likeness(one: Sight, other: Sight) -> Likeness:
    if one.content_hash == other.content_hash:
        return Likeness.SAME_FILE
    if (first := open_preview(one.preview)) is None or (second := open_preview(other.preview)) is None:
        return Likeness.DIFFERENT
    if one.preview == other.preview:
        return Likeness.SAME_PIXELS
    if are_of_one_burst(one.taken, other.taken):
        return Likeness.DIFFERENT
    for turns in range(4):
        size = (other.height, other.width) if turns % 2 else (other.width, other.height)
        turned = second.rotate(90 * turns, expand=True)
        # A tool that turns a JPEG without loss trims its last, partial blocks.
        trims = _trims((one.width, one.height), size) if turns else []
        if any(_agree(first, turned, *parts) for parts in [(_WHOLE, _WHOLE), *trims]):
            return Likeness.TURNED if turns else Likeness.SAVED_AGAIN
    return Likeness.DIFFERENT


def tone_of(preview: bytes) -> int | None:
    """Pack the brightness of four nested rings into a number, by which to look up a picture at any turn."""
    if (image := open_preview(preview, "L")) is None:
        return None
    side = 2 * _RINGS * _RING_WIDTH
    grey = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))
    distance = abs(np.arange(side) - (side - 1) / 2)
    ring = np.maximum.outer(distance, distance) // _RING_WIDTH
    return sum(int(grey[ring == n].mean()) * _TONE_BASE**n for n in range(_RINGS))


def tones_near(tone: int | None) -> list[int]:
    """Return the tones that the same picture can have. Saving it again moves a ring by less than a level."""
    steps = product(*((-(_TONE_BASE**n), 0, _TONE_BASE**n) for n in range(_RINGS)))
    return [] if tone is None else [tone + sum(step) for step in steps]


def open_preview(preview: bytes, mode: str = "YCbCr", least_side: int | None = None) -> Image.Image | None:
    """With `least_side`, the picture is decoded at a reduced size, which is quicker."""
    try:
        image = Image.open(io.BytesIO(preview), formats=["JPEG"])
        # The decoder then skips the conversion to RGB. The box leaves out what a reduced size is padded by.
        drafted = image.draft(mode, (least_side, least_side) if least_side else image.size)
        return image.convert(mode).resize(image.size, box=drafted[1] if drafted else None)
    except (OSError, Image.DecompressionBombError):  # An import does not check its previews.
        return None


def _trims(one: tuple[int, int], other: tuple[int, int]) -> list[tuple[_Part, _Part]]:
    """Return the parts of two pictures that would be the same if one were the other, trimmed."""
    if not 0 < max(abs(one[0] - other[0]), abs(one[1] - other[1])) < _JPEG_BLOCK:
        return []

    def part(size: tuple[int, int], left: int, top: int) -> _Part:
        width, height = (min(one[axis], other[axis]) / size[axis] for axis in (0, 1))
        return left * (1 - width), top * (1 - height), width, height

    corners = product((0, 1), repeat=2)
    return [(part(one, *corner), part(other, *corner)) for corner in corners]


def _agree(first: Image.Image, second: Image.Image, first_part: _Part, second_part: _Part) -> bool:
    (width, height), (other_width, other_height) = _size(first, first_part), _size(second, second_part)
    if abs(width * other_height - height * other_width) > max(width, height) + max(other_width, other_height):
        return False  # Their shapes differ by more than the rounding of a side.
    columns = max(_MIN_CELLS, int(min(width, other_width)) // _CELL_PIXELS)
    rows = max(_MIN_CELLS, int(min(height, other_height)) // _CELL_PIXELS)

    def cells(image: Image.Image, part: _Part) -> np.ndarray:
        x, y, across, down = np.multiply(part, image.size * 2)
        box = x, y, min(x + across, image.width), min(y + down, image.height)
        return np.asarray(image.resize((columns, rows), Image.Resampling.BILINEAR, box), np.float32)

    # The outermost cells are left out, because resampling reaches past the edge of a part.
    error = abs(cells(first, first_part) - cells(second, second_part))[1:-1, 1:-1]
    return bool(np.sqrt(np.mean(error[..., 0] ** 2)) <= _MAX_RMS_ERROR and (error <= _MAX_ERRORS).all())


def _size(image: Image.Image, part: _Part) -> tuple[float, float]:
    return image.width * part[2], image.height * part[3]
