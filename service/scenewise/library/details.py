"""A photo's details are chosen among what its sidecars, its file and its name say, in that order of trust."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from scenewise.domain.checks import MAX_TEXT_LENGTH
from scenewise.domain.details import MAX_NAME_LENGTH, MAX_NAMES, Details, Place
from scenewise.domain.text import name_key
from scenewise.errors import InvalidRequest
from scenewise.places.gazetteer import locate
from scenewise_models.errors import InputError
from scenewise_models.pictures.notes.dates import date_in_name
from scenewise_models.pictures.notes.embedded import embedded_notes
from scenewise_models.pictures.notes.fields import Notes
from scenewise_models.pictures.notes.sidecars import read_sidecar

_WIDEST_ZONE = timedelta(hours=26)
"""Two clocks on Earth differ by at most this much."""


def details_of_upload(image: bytes, names: Sequence[str], sidecar: bytes | None) -> Details:
    try:
        return read_details(image, names, [read_sidecar(sidecar)] if sidecar else [])
    except InputError as error:
        raise InvalidRequest(str(error), "sidecar") from error


def read_details(image: bytes, names: Sequence[str], sidecars: Sequence[Notes]) -> Details:
    """Each field comes from the first source that has it. Keywords and people are gathered from all."""
    sources = [*sidecars, *embedded_notes(image)]

    def said(field: str) -> list[Any]:
        return [value for notes in sources if (value := getattr(notes, field)) not in (None, "")]

    def text(*fields: str, limit: int = MAX_TEXT_LENGTH) -> str | None:
        return next((value[:limit] for field in fields for value in said(field)), None)

    levels = ("locality", "town", "region", "country")
    named: dict[str, Any] = {level: name for level in levels if (name := text(level, limit=MAX_NAME_LENGTH))}
    place, zone = Place(**named) if named else None, None
    if positions := said("position"):
        found, zone = locate(*positions[0])
        # Queries are turned into the gazetteer's spelling of a name, so that wins over a person's.
        kept = {
            level: name for level, name in named.items() if level == "locality" or not getattr(found, level)
        }
        place = replace(found, **kept)

    in_names = [date_in_name(name.replace("\\", "/").rpartition("/")[2]) for name in names]
    dates = [*said("taken"), *said("created"), *said("modified"), *filter(None, in_names)]
    return Details(
        taken=_local_time(dates, zone).isoformat() if dates else None,
        place=place,
        title=text("title"),
        description=text("description", "alt_text"),
        keywords=_distinct(said("keywords")),
        people=_distinct(said("people")),
        rating=next(iter(said("rating")), None) or None,
    )


def _local_time(dates: Sequence[datetime], zone: str | None) -> datetime:
    """A date in UTC, such as Takeout's, gives way to a camera's clock that can mean the same moment."""
    if (best := dates[0]).tzinfo is None:
        return best
    for other in dates:
        is_clock = other.tzinfo is None and other.time() != time()
        if is_clock and abs(other - best.replace(tzinfo=None)) < _WIDEST_ZONE:
            return other
    return best.astimezone(ZoneInfo(zone or "UTC")).replace(tzinfo=None)


def _distinct(lists: Iterable[list[str]]) -> tuple[str, ...]:
    by_key: dict[str, str] = {}
    for name in (name[:MAX_NAME_LENGTH] for names in lists for name in names):
        by_key.setdefault(name_key(name), name)
    return tuple(by_key.values())[:MAX_NAMES]
