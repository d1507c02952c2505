"""Dates as cameras and programs spell them, and as phones put them into the names of files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime

from scenewise_models.pictures.notes.fields import plain

_SPELLINGS = (
    re.compile(r"(\d{4})(\d\d)(\d\d)(?:[ T]?(\d\d):?(\d\d)(?::?(\d\d))?)?(?!\d)"),
    re.compile(
        r"(\d{4})(?:$|[-:/.] ?(\d\d?)(?:[-:/.] ?(\d\d?)(?:[ T:]+(\d\d?)[:.-] ?(\d\d?)(?:[:.-] ?(\d\d?))?)?)?)"
    ),
)
_IN_A_NAME = re.compile(
    r"""(?<![0-9]) ((?:19|20)\d\d) ([-_.]?) ([01]\d) \2 ([0-3]\d)
    (?: (?:[-_\ T]{0,3}|\ [a-zà]{1,2}\ (?:las\ )?) ([0-2]\d|\d(?=\.)) [-_.:h]? ([0-5]\d) [-_.:m]? ([0-5]\d)
        (?:\d{3})? (?:\s([AP]M))? )? (?![0-9])""",
    re.VERBOSE | re.ASCII,
)
_MILLISECONDS = re.compile(r"(?:FB_IMG_|mmexport|wx_camera_|IMG_)?(1[2-9]\d{11})\.\w+")
_HASH = re.compile(r"(?=\d*[a-f]+\d+[a-f])[0-9a-f]{16}|[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-", re.IGNORECASE)
_NEVER_SET = (date(1904, 1, 1), date(1969, 12, 31), date(1970, 1, 1))
"""A clock's zero falls on one of these days, whatever the time zone."""
_FIRST_PHOTOGRAPH = 1826


def first_date(candidates: Iterable[object]) -> datetime | None:
    """Return the time on the photographer's clock, so any offset is dropped. A missing month or day is 1."""
    return next(filter(None, (_plausible(_parse(plain(raw))) for raw in candidates)), None)


def from_timestamp(seconds: float) -> datetime | None:
    with suppress(OverflowError, OSError, ValueError):
        return _plausible(datetime.fromtimestamp(int(seconds), UTC))
    return None


def date_in_name(name: str) -> datetime | None:
    """Read names such as IMG_20210509_164500.jpg, IMG-20210509-WA0007.jpg and 2021-05-09 16.45.00.jpg."""
    if counted := _MILLISECONDS.fullmatch(name):
        return from_timestamp(int(counted[1]) / 1000)
    if _HASH.search(name) or not (found := _IN_A_NAME.search(name.replace("\u202f", " "))):
        return None
    year, _, month, day, hour, minute, second, half = found.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "PM")
    day_alone = int(year), int(month), int(day)
    return _plausible(_built(*day_alone, hours, int(minute), int(second)) or _built(*day_alone))


def _parse(text: str) -> datetime | None:
    for spelling in _SPELLINGS:
        if found := spelling.match(text):
            year, month, day, *time = (int(part or 0) for part in found.groups())
            day_alone = year, month or 1, day or 1
            return _built(*day_alone, *time) or _built(*day_alone)
    with suppress(ValueError, OverflowError):  # A PNG spells its date as an e-mail does.
        return parsedate_to_datetime(text).replace(tzinfo=None)
    return None


def _built(
    year: int, month: int, day: int, hour: int = 0, minute: int = 0, second: int = 0
) -> datetime | None:
    with suppress(ValueError):
        return datetime(year, month, day, hour, minute, second)
    return None


def _plausible(moment: datetime | None) -> datetime | None:
    if moment and _FIRST_PHOTOGRAPH <= moment.year <= date.today().year + 1:
        return None if moment.date() in _NEVER_SET else moment
    return None
