"""Bytes to an upright sRGB picture: the one decoding path of serving, training and evaluation."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from scenewise_models.backbone.sizes import INPUT_SIDE
from scenewise_models.errors import InputError
from scenewise_models.pictures.colour import srgb_conversion
from scenewise_models.pictures.flattening import flatten, is_flat
from scenewise_models.pictures.memory import MemoryBudget, bytes_to_decode
from scenewise_models.pictures.opening import JPEG_SIGNATURE, open_picture
from scenewise_models.pictures.refusals import too_many_pixels, unreadable

IMAGE_SIDE = 448
PIXELS_ONLY = 0
"""With this `side`, no time is spent on an `image`: it is the same as the `pixels`."""
MAX_PIXELS = 260_000_000
MAX_DECODED_PIXELS = 130_000_000
"""For what cannot be decoded at a reduced size, which is nearly everything but JPEG."""

_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Size = tuple[int, int]
Side = int | Callable[[Size], int]
"""The longest that the long side may be, or a function that chooses this by the size in the file."""


@dataclass(frozen=True)
class Picture:
    pixels: NDArray[np.uint8]
    """[224, 224, 3]: the upright picture, squashed as the backbone's processor does it."""
    image: Image.Image
    """Upright RGB with no metadata, at most `decode`'s `side` on the long side, never enlarged."""
    width: int
    """Of the upright original, as is `height`."""
    height: int


def decode(data: bytes, side: Side = IMAGE_SIDE, budget: MemoryBudget | None = None) -> Picture:
    """Raises InputError, naming the cause, where `data` is not a usable picture.

    `pixels` is the same for any `side` up to IMAGE_SIDE. Threads that decode at once should share a `budget`.
    """
    budget = budget or MemoryBudget()
    if isinstance(outcome := _attempt(data, side, budget), Picture):
        return outcome
    if data.startswith(JPEG_SIGNATURE) and (picture := _decode_unterminated_jpeg(data, side, budget)):
        return picture
    raise InputError(outcome)


def _attempt(data: bytes, side: Side, budget: MemoryBudget) -> Picture | str:
    """A failure is returned as its message, because its traceback would keep the pixels in memory."""
    with ExitStack() as reserved:
        try:
            return _decode(data, side, budget.size, lambda size: reserved.enter_context(budget.reserve(size)))
        except MemoryError:
            raise
        except InputError as error:
            return str(error)
        except Image.DecompressionBombError:
            return str(too_many_pixels(MAX_DECODED_PIXELS))
        except Exception as error:  # The decoders report bad data with many types.
            return str(unreadable(error))


def _decode(data: bytes, side: Side, allowed: int, reserve: Callable[[int], None]) -> Picture:
    source = open_picture(data)
    size = source.size
    side = side(size) if callable(side) else side
    if size[0] * size[1] > MAX_PIXELS:
        raise too_many_pixels(MAX_PIXELS)
    # JPEG scales while it decodes. HEIC takes an embedded thumbnail that is large enough for the backbone.
    drafted = source.draft(None, _at_least(size, max(side, IMAGE_SIDE) if source.format == "JPEG" else 0))
    if source.width * source.height > MAX_DECODED_PIXELS:
        raise too_many_pixels(MAX_DECODED_PIXELS)
    needed = bytes_to_decode(source, size, len(data), side)

    # The thumbnail also makes `image` only if it is large enough for that, or if nothing larger can be read.
    larger = None
    if source.format == "HEIF" and max(source.size) < min(side, max(size)):
        larger = open_picture(data)
        larger.draft(None, _at_least(size, side))
        with_larger = needed + bytes_to_decode(larger, size, len(data), side)
        larger, needed = (larger, with_larger) if with_larger <= allowed else (None, needed)

    reserve(needed)
    frame = _Frame(source, drafted[1] if drafted and source.format == "JPEG" else None)
    pixels = np.array(image := frame.render((INPUT_SIDE, INPUT_SIDE)))
    if side != PIXELS_ONLY:
        frame = _Frame(larger) if larger else frame
        image = frame.render(_fit(size, min(side, max(frame.size))))
    size = source.info.get("full_size", size)
    return Picture(pixels, image, *(size[::-1] if frame.orientation >= 5 else size))


class _Frame:
    """The decoded pixels that stand for a file. `box` is the part of them that the picture covers."""

    def __init__(self, source: ImageFile.ImageFile, box: tuple[float, float, float, float] | None = None):
        source.load()
        self.orientation, info = orientation_of(source), dict(source.info)
        self._image, self._box = _most_detailed_frame(source), box
        self.size, self._to_srgb = self._image.size, srgb_conversion(info, self._image.mode)

    def render(self, size: Size) -> Image.Image:
        # Colour and rotation come after the resize, where they are cheap.
        image = self._to_srgb(self._image.resize(size, Image.Resampling.BILINEAR, self._box, reducing_gap=3))
        image.info = {}
        return image.transpose(_TRANSPOSES[self.orientation]) if self.orientation in _TRANSPOSES else image


def _decode_unterminated_jpeg(data: bytes, side: Side, budget: MemoryBudget) -> Picture | None:
    """Tries two fillers before a new end marker. They give one picture only if no data is missing."""
    scan = data.removesuffix(b"\xff")
    first, second = (_attempt(scan + fill * 256 + b"\xff\xd9", side, budget) for fill in (b"\x00", b"\xa5"))
    if isinstance(first, Picture) and isinstance(second, Picture):
        return first if np.array_equal(first.pixels, second.pixels) else None
    return None


def _fit(size: Size, side: int) -> Size:
    scale = min(1.0, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _at_least(size: Size, side: int) -> Size:
    """Returns the smallest size that serves both the backbone and an image with this long side."""
    width, height = _fit(size, side)
    return max(width, INPUT_SIDE), max(height, INPUT_SIDE)


def orientation_of(image: Image.Image) -> int:
    """Returns the EXIF orientation. TIFF and HEIC are turned upright as they load, and report none."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Broken EXIF does not spoil the pixels.
        return 1
    return int(orientation) if orientation in _TRANSPOSES else 1


def _most_detailed_frame(source: Image.Image) -> Image.Image:
    """Chooses among a few frames spread over an animation, since the first is often blank."""
    if source.format not in ("GIF", "PNG", "WEBP", "AVIF") or not getattr(source, "is_animated", False):
        return flatten(source)
    # Reaching a frame means decoding all before it.
    reach = min(getattr(source, "n_frames", 1), 256, MAX_DECODED_PIXELS // (source.width * source.height))
    chosen, size = range(0, reach, -(-reach // 8)), source.size

    def frames() -> Iterator[Image.Image]:
        for index in range(chosen[-1] + 1):
            source.seek(index)
            if source.width * source.height > max(size[0] * size[1], 1_000_000):
                return  # A GIF's frame may enlarge the canvas, past the memory that was reserved.
            if index in chosen:
                yield source.copy() if is_flat(source) else flatten(source)

    return max(frames(), key=lambda image: image.convert("L").entropy())
