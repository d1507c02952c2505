"""The notes that one source of metadata holds, and the cleaning of their values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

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


@dataclass
class Notes:
    """An empty text and None both mean that the source does not say."""

    title: str = ""
    description: str = ""
    alt_text: str = ""
    keywords: list[str] = field(default_factory=list)
    people: list[str] = field(default_factory=list)
    rating: int | None = None
    taken: datetime | None = None
    """When the picture was taken. It has a time zone only if the local time is not known."""
    created: datetime | None = None
    """When the file was made, which is often the same moment."""
    modified: datetime | None = None
    position: tuple[float, float] | None = None
    """The latitude and the longitude."""
    locality: str = ""
    town: str = ""
    region: str = ""
    country: str = ""


def plain(raw: object) -> str:
    """Return one line of text. Old programs wrote Windows-1252 where newer ones write UTF-8."""
    text = raw if isinstance(raw, str) else ""
    if isinstance(raw, bytes):
        try:
            text = raw.decode()
        except UnicodeDecodeError:
            text = raw.decode("cp1252", "replace")
    return " ".join(re.sub("[\x00-\x1f\ud800-\udfff\ufeff]", " ", text).split())


def written(candidates: Iterable[object]) -> str:
    """Return the first text that a person, and not a camera, has written."""
    return next((text for text in map(plain, candidates) if not _BY_A_MACHINE.fullmatch(text)), "")


def listed(candidates: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(plain, candidates))))


def rating_of(raw: object) -> int | None:
    """Programs write 0 for a photo that is not rated, and -1 for one that is rejected."""
    found = re.fullmatch(r"(-1|[0-5])(\.\d*)?", str(raw).strip())
    return int(found[1]) if found else None


def position_of(latitude: float, longitude: float) -> tuple[float, float] | None:
    """A device that has no fix writes zeros."""
    is_valid = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return (latitude, longitude) if is_valid else None
