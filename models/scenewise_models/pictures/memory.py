"""The memory that decoding takes is worked out from the header, and reserved before any pixel is read."""

import ctypes
import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from PIL import ExifTags

from scenewise_models.errors import InputError
from scenewise_models.options import DECODING_MB
from scenewise_models.pictures.flattening import MAX_FLATTENED_PIXELS, is_flat

_LARGE = 150_000_000
"""After decoding with more bytes than this, the freed memory is handed back to the system."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class MemoryBudget:
    """The threads that decode share one budget, and wait their turn while it is spent."""

    def __init__(self, megabytes: int = DECODING_MB) -> None:
        self.size = self._free = megabytes * 1_000_000
        self._turn, self._returned = threading.Lock(), threading.Condition()

    @contextmanager
    def reserve(self, needed: int) -> Iterator[None]:
        if needed > self.size:
            raise InputError(
                "The picture has too many megapixels for its format: decoding it takes "
                f"{needed / 1e6:,.0f} MB, and {self.size / 1e6:,.0f} MB are allowed. "
                "Send a smaller copy, or raise SCENEWISE_DECODING_MB."
            )
        with self._turn, self._returned:  # Taking turns keeps small pictures from starving a large one.
            self._returned.wait_for(lambda: needed <= self._free)
            self._free -= needed
        try:
            with _returning_memory() if needed > _LARGE else nullcontext():
                yield
        finally:
            with self._returned:
                self._free += needed
                self._returned.notify()


@contextmanager
def _returning_memory() -> Iterator[None]:
    """glibc would keep up to 64 MB of what each thread frees, beyond the reach of `malloc_trim`."""
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or not hasattr(libc, "malloc_trim"):
        yield
        return
    libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 4 << 20)
    try:
        yield
    finally:
        libc.malloc_trim(0)
        # glibc settles on these values by itself. They spare ordinary pictures the cost of new pages.
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def bytes_to_decode(source: Any, full_size: tuple[int, int], file_size: int, side: int) -> int:
    """Returns a bound on the memory for an opened and drafted picture. The factors are measured peaks."""
    pixels, animated = source.width * source.height, getattr(source, "is_animated", False)
    frame = pixels * (1 if source.mode in ("1", "L", "P") else 2 if source.mode.startswith("I;16") else 4)
    match source.format:
        case "JPEG":
            decoder = frame + _jpeg_coefficients(source) * math.prod(full_size)
        case "WEBP":
            decoder = 16 * pixels + 2 * file_size
        case "HEIF":
            decoder = max(4.5 + len(source.mode), 2.7 * _yuv_bytes(source)) * pixels + file_size
        case "AVIF":
            decoder = (9 + (9 if animated else 1.5) * _yuv_bytes(source)) * pixels + file_size
        case "TIFF":
            is_turned = source.tag_v2.get(ExifTags.Base.Orientation, 1) != 1
            decoder = frame + max(frame * is_turned, _tiff_strip(source)) + file_size
        case "DEEP TIFF":
            decoder = 2 * source.stored_bytes + 19 * pixels + file_size
        case "RAW":  # The sensor has four times these pixels, each of up to four 16-bit samples.
            decoder = 80 * pixels + file_size
        case "PNG" | "GIF":
            decoder = (20 * pixels if animated else frame) + file_size
        case _:
            decoder = 1.5 * frame + 3 * file_size
    # An animation's best frame so far is held while the next is converted.
    conversion = 0 if is_flat(source) else 5 if source.mode == "RGBA" else 12
    converted = min(pixels, MAX_FLATTENED_PIXELS) * (conversion + 4 * animated)
    resized = 16 * min(pixels, side**2)
    rows = 64 * (source.width + source.height)  # These matter only in a picture of extreme shape.
    return round(decoder + converted + resized + rows)


def _jpeg_coefficients(source: Any) -> float:
    """Returns bytes a pixel. A JPEG of several scans is held whole, however small it is decoded."""
    source.fp.seek(-10, 1)  # The header has been read up to the end of the first scan's own.
    has_one_channel_a_scan = source.layers > 1 and source.fp.read(4) == b"\xff\xda\0\x08"
    if not (source.info.get("progressive") or has_one_channel_a_scan):
        return 0
    samples = [across * down for _, across, down, _ in source.layer]
    return 2 * sum(samples) / max(samples)


def _yuv_bytes(source: Any) -> float:
    samples = {420: 1.5, 422: 2}.get(source.info.get("chroma"), 3) + source.has_transparency_data
    return samples * (1 if source.info.get("bit_depth") == 8 else 2)


def _tiff_strip(source: Any) -> float:
    """Returns the size of the strip or tile that libtiff inflates at a time."""
    tags, tag = source.tag_v2, ExifTags.Base
    if not source.use_load_libtiff:
        return 0
    width, height = tags[tag.ImageWidth], tags[tag.ImageLength]
    rows = tags.get(tag.TileLength) or min(tags.get(tag.RowsPerStrip, height), height)
    bits = max(tags.get(tag.BitsPerSample, (1,))) * tags.get(tag.SamplesPerPixel, 1)
    return rows * tags.get(tag.TileWidth, width) * (max(bits, 32) if bits > 16 else bits) / 8
