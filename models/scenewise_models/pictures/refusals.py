"""What to tell a user whose file cannot be read. A file that may be valid is not called damaged."""

import re

from scenewise_models.errors import InputError

_ADVICE = "Send a JPEG, PNG, WebP, GIF, TIFF, BMP, PNM, HEIC or AVIF picture, or a camera's raw file."
_SIGNATURES = (
    (rb"\Z", "empty"),
    (rb"%PDF", "a PDF document"),
    (rb"%!PS|\xc5\xd0\xd3\xc6", "a PostScript document"),
    (rb"\s*<(!doctype html|html|head|body)", "an HTML page, perhaps an error page saved as a picture"),
    (rb"\s*(<[?!].*)?<svg", "an SVG drawing"),
    (rb"....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI |\0\0\x01\xba", "a video"),
    (rb"\xff\x0a|....JXL ", "a JPEG XL picture"),
    (rb"....jP  |\xff\x4f\xff\x51", "a JPEG 2000 picture"),
    (rb"8BPS", "a Photoshop document"),
    (rb"PK\x03\x04", "a ZIP archive"),
    (rb"[^\0-\x08\x0e-\x1f]+\Z", "text"),
)
_LACKING = "unsupported|cannot handle|not identified|not implemented|not been built in|security limit"
"""Pillow, libheif and libavif use these words for a feature that they lack."""


class UnsupportedVariant(Exception):
    """The file's format is known, but the decoder lacks a feature that the message names."""


def not_a_picture(data: bytes) -> InputError:
    head = data[:1024].removeprefix(b"\xef\xbb\xbf")
    kinds = (kind for pattern, kind in _SIGNATURES if re.match(pattern, head, re.DOTALL | re.IGNORECASE))
    return InputError(f"The file is {next(kinds, 'not a picture in a known format')}. {_ADVICE}")


def too_many_pixels(limit: int) -> InputError:
    return InputError(f"The picture has more than {limit // 1_000_000} megapixels. Send a smaller copy.")


def unreadable(error: Exception) -> InputError:
    """Explains an error that a decoder raised."""
    reason = " ".join(str(error).split())[:150]
    if isinstance(error, UnsupportedVariant) or re.search(_LACKING, reason, re.IGNORECASE):
        return InputError(f"This variant of the format cannot be read ({reason}). Save it as a PNG or JPEG.")
    return InputError(f"The picture is damaged or cut short ({reason}). Send the whole file.")
