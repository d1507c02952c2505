"""A file's first bytes choose its reader, which reads the header and no pixel."""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress

from PIL import ImageFile
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile
from pillow_heif import HeifImageFile, open_heif

from scenewise_models.pictures.png import open_png
from scenewise_models.pictures.raw import RAW_SIGNATURE, open_raw
from scenewise_models.pictures.refusals import not_a_picture
from scenewise_models.pictures.tiff import TIFF_SIGNATURE, open_tiff

JPEG_SIGNATURE = b"\xff\xd8\xff"


def open_picture(data: bytes) -> ImageFile.ImageFile:
    # Naming each class avoids Pillow's process-wide list of plugins, keeps the reason for which a header is
    # refused, and reads an MPO as a JPEG.
    for signature, reader in _READERS:
        if re.match(signature, data, re.DOTALL):
            return reader(data)
    raise not_a_picture(data)


def _open_heif_or_avif(data: bytes) -> ImageFile.ImageFile:
    brands = data[8 : min(int.from_bytes(data[:4]), 256)]
    if b"avif" not in brands and b"avis" not in brands:
        if _is_cut_short(data):
            raise EOFError("the picture data ends early")
        return HeifImageFile(io.BytesIO(data))
    source = AvifImageFile(io.BytesIO(data))
    # Pillow does not pass on an AVIF's depth and transfer curve. libheif reads them, though not the pixels.
    with suppress(Exception):
        header = open_heif(data).info
        source.info |= {
            name: header[name] for name in header.keys() & {"bit_depth", "chroma", "nclx_profile"}
        }
    return source


def _is_cut_short(heif: bytes) -> bool:
    """The decoder silently leaves missing tiles blank, so hold the data box against the file's length."""
    start = 0
    while start + 16 <= len(heif):
        size, kind, long_size = struct.unpack_from(">I4sQ", heif, start)
        size = long_size if size == 1 else size
        start += size
        if kind == b"mdat" or size < 8:
            break
    return start > len(heif)


_READERS: tuple[tuple[bytes, Callable[[bytes], ImageFile.ImageFile]], ...] = (
    (JPEG_SIGNATURE, lambda data: JpegImageFile(io.BytesIO(data))),
    (rb"\x89PNG", open_png),
    (rb"....ftyp(hei[cxms]|hev[cxms]|mif[12]|msf1|avi[fs])", _open_heif_or_avif),
    (rb"RIFF....WEBP", lambda data: WebPImageFile(io.BytesIO(data))),
    (rb"GIF8[79]a", lambda data: GifImageFile(io.BytesIO(data))),
    (TIFF_SIGNATURE, open_tiff),
    (RAW_SIGNATURE, open_raw),
    (rb"BM.{13}\0\0\0", lambda data: BmpImageFile(io.BytesIO(data))),
    (rb"P[1-6f]\s+[\d#]", lambda data: PpmImageFile(io.BytesIO(data))),
)
