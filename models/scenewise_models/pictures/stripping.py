"""A JPEG is copied without its metadata and without being decoded, which is quick and loses nothing."""

import re

from scenewise_models.pictures.decoding import orientation_of
from scenewise_models.pictures.opening import JPEG_SIGNATURE, open_picture

_MARKER = re.compile(rb"\xff([^\0\xd0-\xd7\xff])")
"""Within a scan, 0xFF is followed by a zero or by the number of a restart."""
_SCAN, _END = b"\xda", b"\xd9"
_NEEDED = re.compile(
    rb"\xff([\xc0-\xc2\xc4\xda\xdb\xdd]|\xe0\0\x10JFIF|\xe2..ICC_PROFILE\0|\xee\0\x0eAdobe)", re.DOTALL
)
"""These segments hold the frame, its tables and its colours. All others are metadata."""
_NOTES = re.compile(rb"[\xe0-\xef\xfe]")


def stripped_jpeg(data: bytes) -> bytes | None:
    """`data` is a picture that decodes. Returns None unless it is a usual JPEG that is stored upright."""
    if not data.startswith(JPEG_SIGNATURE) or orientation_of(open_picture(data)) != 1:
        return None
    kept, end, is_in_scan = [data[:2]], 2, False
    while marker := _MARKER.search(data, end):
        if is_in_scan:
            kept.append(data[end : marker.start()])
        if marker[1] == _END:  # What follows, such as a motion photo's video, is left behind.
            return b"".join([*kept, marker[0]])
        end, is_in_scan = (
            marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2]),
            marker[1] == _SCAN,
        )
        if _NEEDED.match(data, marker.start()):
            kept.append(data[marker.start() : end])
        elif not _NOTES.match(marker[1]):
            break
    return None
