"""A picture file is decoded at the size that its text needs, and then read or kept for later."""

import io
from contextlib import suppress
from math import prod

from PIL import Image

from scenewise.errors import InvalidRequest
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import IMAGE_SIDE, Size, decode
from scenewise_models.pictures.memory import MemoryBudget
from scenewise_models.pictures.stripping import stripped_jpeg
from scenewise_models.reading.sizes import reading_side

_MAX_JPEG_SIDE = 65_500


def decode_to_read(data: bytes, budget: MemoryBudget) -> Image.Image:
    with suppress(InputError):  # A huge picture may fit the memory only at a preview's size.
        return decode(data, reading_side, budget).image
    try:
        return decode(data, IMAGE_SIDE, budget).image
    except InputError as error:
        raise InvalidRequest(str(error), "image") from error


def copy_to_read(data: bytes, size: Size, budget: MemoryBudget) -> bytes:
    """The file itself is not kept, because it may be large and may say exactly where it was taken."""
    # A copy with more than a byte for each pixel would be larger than a new one.
    if reading_side(size) == max(size) and (stripped := stripped_jpeg(data)) and len(stripped) <= prod(size):
        return stripped
    image, copy = decode_to_read(data, budget), io.BytesIO()
    image.thumbnail((_MAX_JPEG_SIDE, _MAX_JPEG_SIDE))
    image.save(copy, "JPEG", quality=90, subsampling=0)
    return copy.getvalue()
