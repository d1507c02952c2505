"""Pillow refuses a whole PNG for one chunk of metadata that is large or broken, so those are taken out."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from PIL.PngImagePlugin import MAX_TEXT_CHUNK, PngImageFile

from scenewise_models.pictures.refusals import UnsupportedVariant

_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_MAX_KEPT = 16_000_000
"""No colour profile or XMP packet that is worth reading is larger, and all the metadata shares this."""


def open_png(data: bytes) -> PngImageFile:
    pieces, start, room = [], 0, _MAX_KEPT
    texts: dict[bytes, bytes] = {}
    info: dict[Any, object] = {"texts": texts}
    for kind, begin, end in _chunks(data):
        if kind == b"CgBI":
            raise UnsupportedVariant("a PNG as Xcode rewrites it for iOS apps")
        if kind == b"cICP" and end - begin == 16:
            info["nclx_profile"] = {
                "color_primaries": data[begin + 8],
                "transfer_characteristics": data[begin + 9],
            }
        if kind == b"eXIf":  # Pillow finds one that follows the pixels only by decoding them.
            info["exif"] = data[begin + 8 : end - 4]
        if kind not in _METADATA:
            continue
        content = _content(data[begin:end], room) if end - begin < room else None
        if content is None or len(content) >= MAX_TEXT_CHUNK:
            pieces.append(data[start:begin])
            start = end
        if content is None:
            room -= min(room, MAX_TEXT_CHUNK)  # This bounds the time that many such chunks can take.
            continue
        room -= len(content)
        if kind == b"iCCP":
            info["icc_profile"] = content
        elif data.startswith(b"XML:com.adobe.xmp\0", begin + 8):
            info["xmp"] = content
        else:
            texts[data[begin + 8 : begin + 88].partition(b"\0")[0]] = content
    source = PngImageFile(io.BytesIO(b"".join([*pieces, data[start:]])))
    source.info |= info
    return source


def _chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yields the kind, the start and the end of each whole chunk."""
    begin, kind = 8, b""
    while kind != b"IEND" and begin + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, begin)
        if (end := begin + length + 12) > len(data):
            return
        yield kind, begin, end
        begin = end


def _content(chunk: bytes, limit: int) -> bytes | None:
    """Returns what follows the chunk's keyword, inflated, or None if it is broken or passes the limit."""
    kind, rest = chunk[4:8], chunk[8:-4].partition(b"\0")[2]
    if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
        return None
    if kind == b"tEXt":
        return rest
    # In iTXt, a flag for compression, its method, a language and a translated keyword come first.
    stored = rest[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else rest[1:]
    if kind == b"iTXt" and rest[:1] == b"\0":
        return stored
    with suppress(zlib.error):
        content = (inflater := zlib.decompressobj()).decompress(stored, limit)
        return None if inflater.unconsumed_tail else content
    return None
