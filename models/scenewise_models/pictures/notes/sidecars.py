"""A sidecar is XMP, or the JSON that Google Takeout writes beside each photo."""

import json
from contextlib import suppress
from typing import Any

from scenewise_models.errors import InputError
from scenewise_models.pictures.notes.dates import from_timestamp
from scenewise_models.pictures.notes.fields import Notes, listed, position_of, written
from scenewise_models.pictures.notes.xmp import read_xmp

_FAVOURITE = 5


def read_sidecar(data: bytes) -> Notes:
    """Raise an InputError that names the cause if it cannot be read."""
    start = data[:64].decode(json.detect_encoding(data), "ignore").lstrip()
    try:
        if start.startswith(("{", "[")):
            return _read_takeout(held) if isinstance(held := json.loads(data), dict) else Notes()
        if start.startswith("<"):
            return read_xmp(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The sidecar cannot be read: {error}.") from error
    raise InputError("The sidecar is neither XMP nor JSON.")


def _read_takeout(held: dict[str, Any]) -> Notes:
    """Its `title` is only the file's name. A field of an unexpected type counts as absent."""
    notes = Notes(description=written([held.get("description")]))
    notes.rating = _FAVOURITE if held.get("favorited") is True else None
    unexpected = KeyError, TypeError, ValueError, OverflowError
    with suppress(*unexpected):
        notes.people = listed(person["name"] for person in held["people"])
    with suppress(*unexpected):
        notes.taken = from_timestamp(float(held["photoTakenTime"]["timestamp"]))
    for name in ("geoData", "geoDataExif"):
        with suppress(*unexpected):
            position = position_of(float(held[name]["latitude"]), float(held[name]["longitude"]))
            notes.position = notes.position or position
    return notes
