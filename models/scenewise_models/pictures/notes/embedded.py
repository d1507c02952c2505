"""The notes inside a picture file, as XMP, IPTC, EXIF and PNG text. No pixel is decoded to read them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from typing import Any, Literal

from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ImageFile import ImageFile

from scenewise_models.pictures.notes.dates import first_date
from scenewise_models.pictures.notes.fields import Notes, listed, plain, position_of, rating_of, written
from scenewise_models.pictures.notes.xmp import read_xmp
from scenewise_models.pictures.opening import open_picture

Field = Literal["description", "alt_text", "keywords"]

_Tag, _Gps = ExifTags.Base, ExifTags.GPS
_TIFF_HEADS = {b"II*\0": b"II*\0", b"MM\0*": b"MM\0*", b"MMOR": b"MM\0*"}
_TIFF_HEADS |= dict.fromkeys((b"IIRO", b"IIRS", b"IIU\0"), b"II*\0")
"""Olympus's and Panasonic's raw files are TIFFs but for their first bytes."""
_DATA_IN_A_COMMENT = re.compile(r"[=;{}<>|_]|\w:\S|(: .*){2}|^\S*\d\S*$|^Screenshot$")
"""Many phones and programs keep their own settings in EXIF's comment."""


def embedded_notes(data: bytes) -> list[Notes]:
    """Return the notes of each source, the most trusted first. A broken source gives none."""
    image, exif, notes = None, [], []
    # The decoders report bad data with many types.
    with suppress(Exception):
        if head := _TIFF_HEADS.get(data[:4]):
            (own := Image.Exif()).load(data if data.startswith(head) else head + data[4:])
            exif.append(own)
    with suppress(Exception):
        image = open_picture(data)
        exif.append(Image.Image.getexif(image))  # A PNG's own method would decode the pixels.

    def attempt(read: Callable[[Any], Notes], source: object) -> None:
        with suppress(Exception):
            notes.append(read(source))

    attempt(lambda tags: read_xmp(bytes(tags[0][_Tag.XMLPacket])), exif)
    attempt(lambda opened: read_xmp(opened.info["xmp"]), image)
    attempt(_read_iptc, image)
    for tags in exif:
        attempt(_read_exif, tags)
    attempt(_read_png_text, image)
    with suppress(Exception):
        _drop_camera_names(notes, exif[0])
    return notes


def written_fields(data: bytes) -> set[Field]:
    """Return the fields that a person has filled in."""
    fields: tuple[Field, ...] = ("description", "alt_text", "keywords")
    return {field for notes in embedded_notes(data) for field in fields if getattr(notes, field)}


def _drop_camera_names(notes: list[Notes], exif: Image.Exif) -> None:
    make, model = (plain(exif.get(tag)).casefold() for tag in (_Tag.Make, _Tag.Model))
    for one in notes:
        for field in ("title", "description"):
            if getattr(one, field).casefold() in (make, model, f"{make} {model}"):
                setattr(one, field, "")


def _read_exif(exif: Image.Exif) -> Notes:
    tags: dict[int, Any] = {}
    for tag in exif:
        with suppress(Exception):
            tags[tag] = exif[tag]
    with suppress(Exception):
        tags |= exif.get_ifd(ExifTags.IFD.Exif)

    def windows(tag: int) -> str:
        raw = tags.get(tag)
        return raw.decode("utf-16-le", "ignore") if isinstance(raw, bytes) else ""

    # Pillow decodes EXIF's texts as Latin-1, but most programs write UTF-8.
    description = tags.get(_Tag.ImageDescription)
    description = description.encode("latin-1", "replace") if isinstance(description, str) else description
    comment = _comment(tags.get(_Tag.UserComment), exif.endian)
    notes = Notes(
        title=written([windows(_Tag.XPTitle)]),
        description=written([description, windows(_Tag.XPComment), windows(_Tag.XPSubject), comment]),
        keywords=listed(windows(_Tag.XPKeywords).split(";")),
        rating=rating_of(tags.get(_Tag.Rating)),
        taken=first_date([tags.get(_Tag.DateTimeOriginal)]),
        created=first_date([tags.get(_Tag.DateTimeDigitized)]),
        modified=first_date([tags.get(_Tag.DateTime)]),
    )
    with suppress(Exception):
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        if plain(gps.get(_Gps.GPSStatus)) != "V":  # The receiver calls its own measurement void.
            notes.position = position_of(
                _degrees(gps[_Gps.GPSLatitude], gps.get(_Gps.GPSLatitudeRef)),
                _degrees(gps[_Gps.GPSLongitude], gps.get(_Gps.GPSLongitudeRef)),
            )
        time = ":".join(str(int(part)) for part in gps[_Gps.GPSTimeStamp])
        if fixed := first_date([f"{gps[_Gps.GPSDateStamp]} {time}"]):
            notes.created = notes.created or fixed.replace(tzinfo=UTC)
    return notes


def _degrees(parts: Any, side: object) -> float:
    """Some phones write the seconds as 0/0, which is NaN."""
    numbers = list(map(float, parts if isinstance(parts, tuple) else [parts]))
    size = numbers[0] + sum(part / 60**n for n, part in enumerate(numbers[1:], 1) if part >= 0)
    return -abs(size) if plain(side).upper().startswith(("S", "W")) else size


def _comment(raw: object, endian: str | None) -> str:
    """The first eight bytes name the encoding. Some programs write UTF-16 against the file's byte order."""
    if isinstance(raw, bytes) and raw.startswith(b"UNICODE\0"):
        first, second = raw[8::2].count(0), raw[9::2].count(0)
        is_big_endian = first > second if abs(first - second) > 1 else endian == ">"
        raw = raw[8:].decode("utf-16-be" if is_big_endian else "utf-16-le", "ignore")
    elif isinstance(raw, bytes):
        raw = raw[8:] if raw.startswith(b"ASCII\0") else b""
    return "" if _DATA_IN_A_COMMENT.search(text := plain(raw)) else text


def _read_iptc(image: ImageFile) -> Notes:
    records = IptcImagePlugin.getiptcinfo(image) or {}

    def values(*numbers: int) -> list[bytes]:
        held = [records.get((2, number), []) for number in numbers]
        return [one for some in held for one in (some if isinstance(some, list) else [some])]

    return Notes(
        title=written(values(5, 105)),
        description=written(values(120)),
        keywords=listed(values(25)),
        taken=first_date([f"{written(values(55))} {written(values(60))}"]),
        created=first_date([f"{written(values(62))} {written(values(63))}"]),
        locality=written(values(92)),
        town=written(values(90)),
        region=written(values(95)),
        country=written(values(101)),
    )


def _read_png_text(image: ImageFile) -> Notes:
    texts = image.info["texts"]
    return Notes(
        title=written([texts.get(b"Title")]),
        description=written([texts.get(b"Description")]),
        created=first_date([texts.get(b"Creation Time")]),
    )
