"""A picture file is decoded at the size that its text needs, and then read or kept for later."""

import io
from contextlib import suppress

from PIL import Image

from scenewise.errors import InvalidRequest
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import IMAGE_SIDE, decode
from scenewise_models.pictures.memory import MemoryBudget
from scenewise_models.reading.sizes import reading_side

MAX_KEPT_BYTES = 2_000_000
"""A larger upload waits for the reader as a reduced copy, since a long queue of them could fill the disk."""
_MAX_JPEG_SIDE = 65_500


def decode_to_read(data: bytes, budget: MemoryBudget) -> Image.Image:
    with suppress(InputError):  # A huge picture may fit the memory only at a preview's size.
        return decode(data, reading_side, budget).image
    try:
        return decode(data, IMAGE_SIDE, budget).image
    except InputError as error:
        raise InvalidRequest(str(error), "image") from error


def reduced_copy(data: bytes, budget: MemoryBudget) -> bytes:
    image, copy = decode_to_read(data, budget), io.BytesIO()
    if max(image.size) > _MAX_JPEG_SIDE:
        return data
    image.save(copy, "JPEG", quality=88)
    return min(data, copy.getvalue(), key=len)
