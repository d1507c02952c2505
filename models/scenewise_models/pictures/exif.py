"""What a person has already written into a picture file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from defusedxml import ElementTree
from PIL import ExifTags, ImageFile, IptcImagePlugin

from scenewise_models.pictures.opening import open_picture

Field = Literal["description", "alt_text", "keywords"]

_XMP_FIELDS: dict[str, Field] = {
    "{http://purl.org/dc/elements/1.1/}description": "description",
    "{http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/}AltTextAccessibility": "alt_text",
    "{http://purl.org/dc/elements/1.1/}subject": "keywords",
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "keywords",
    "{http://www.digikam.org/ns/1.0/}TagsList": "keywords",
}
_IPTC_FIELDS: dict[tuple[int, int], Field] = {(2, 120): "description", (2, 25): "keywords"}
_BY_A_MACHINE = re.compile(
    r"""
    [\W_]*
    | ((olympus|minolta|konica\ minolta|sanyo|samsung|kodak|pentax|ricoh|casio|vivitar|benq|moultrie)\ )?
      digital\ (still\ |game\ )?camera
    | sony\ dsc | samsung(\ csc|\ camera\ pictures)? | <(samsung|digimax|kenox|vluu|no\ comment)\b.*>
    | default | untitled | unknown | my\ beautiful\ picture | exif_jpeg_\w+ | created\ with\ gimp
    | dcim([\\/].*)? | (img|dsc[nf]?|dji|gopr|pict)[_-]?\d+(\.\w+)?
    | cof | sdr | dav | mde | rpt | rbt | fbt | ptr | nor | oznor\w* | bty | hdr | hdrpl | smart | smacap\w*
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Cameras fill the description with their make, the file's name, or a code for the shooting mode."""


def written_fields(data: bytes) -> set[Field]:
    """Return the fields that a person has filled in. A broken part of the metadata gives none."""
    written: set[Field] = set()
    for read in (_exif_texts, _iptc_texts, _xmp_texts):
        with suppress(Exception):  # The decoders report bad data with many types.
            image = open_picture(data)
            camera = _camera_names(image)
            for field, raw in read(image):
                text = _plain(raw)
                if text and not (field != "keywords" and (text in camera or _BY_A_MACHINE.fullmatch(text))):
                    written.add(field)
    return written


def _plain(raw: object) -> str:
    text = raw.decode(errors="replace") if isinstance(raw, bytes) else str(raw or "")
    return " ".join(text.replace("\0", " ").casefold().split())


def _camera_names(image: ImageFile.ImageFile) -> set[str]:
    with suppress(Exception):
        make, model = (_plain(image.getexif().get(tag)) for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
        return {make, model, f"{make} {model}"}
    return set()


def _exif_texts(image: ImageFile.ImageFile) -> Iterator[tuple[Field, object]]:
    yield "description", image.getexif().get(ExifTags.Base.ImageDescription)


def _iptc_texts(image: ImageFile.ImageFile) -> Iterator[tuple[Field, object]]:
    for key, values in (IptcImagePlugin.getiptcinfo(image) or {}).items():
        if key in _IPTC_FIELDS:
            yield from (
                (_IPTC_FIELDS[key], one) for one in (values if isinstance(values, list) else [values])
            )


def _xmp_texts(image: ImageFile.ImageFile) -> Iterator[tuple[Field, object]]:
    image.getexif()  # A PNG's XMP may follow its pixels, which this reads past.
    for element in ElementTree.fromstring(image.info.get("xmp", b"").strip(b"\0 ")).iter():
        yield from ((_XMP_FIELDS[name], text) for name, text in element.items() if name in _XMP_FIELDS)
        if element.tag in _XMP_FIELDS:
            yield from ((_XMP_FIELDS[element.tag], text) for text in element.itertext())
