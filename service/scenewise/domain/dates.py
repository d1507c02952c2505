"""A date that a user gives is written as the start of an ISO 8601 time, and means all that begins so."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from scenewise.errors import InvalidRequest

_DATE = re.compile(
    r"""(\d{4}) (?: [-/:.](\d\d?) (?: [-/:.](\d\d?)
        (?: [T\ ](\d\d?) (?: :(\d\d) (?: :(\d\d) (?:\.\d+)? )? )? \ ?(?:Z|[-+]\d\d:?(?:\d\d)?)? )? )? )?""",
    re.VERBOSE | re.ASCII,
)
_MONTHS = "January February March April May June July August September October November December"
MONTHS = _MONTHS.split()
MONTH = "(?:" + "|".join(name.lower() for name in (*MONTHS, "Sept", *(name[:3] for name in MONTHS))) + ")"
"""A pattern for a month's name in lower case, whole or cut short."""
_NAMED = re.compile(
    rf"""(?:(?<![a-z])({MONTH})[ _-]?)? (?<![\d$£€#])(?<!\d[.x])((?:18[4-9]|19\d|20[0-4])\d)
    (?:[-_/. ](0[1-9]|1[0-2])(?![a-z\d]) | [-_/ ]({MONTH})(?![a-z]) | (?![a-z\d]))""",
    re.VERBOSE,
)
_COUNTER = re.compile(
    r"(?<![a-z])(?:img|dsc[a-z]?|image|photo|pict?|scan|gopr|dji|sam|p)[ _-]?\d{4}(?![-_.]\d)"
    r"|[\da-f]{8}(?:-?[\da-f]{4}){3,}"
)
"""The 2019 of IMG_2019.jpg counts pictures, and a hash holds numbers by chance."""
_FIRST_MOMENT = "0001-01-01T00:00:00"
_BURST = timedelta(minutes=10)
"""Dates that differ by less than this are those of two shots. A date that was corrected differs by more."""
_EXAMPLES = "2019, 2019-07, 2019-07-14 or 2019-07-14T09:30:00"


def period_of(given: object) -> str:
    """Return the date in ISO 8601, no finer than it was given. A time zone is dropped, as a photo's is."""
    if not (type(given) in (str, int) and (found := _DATE.fullmatch(str(given).strip()))):
        raise ValueError(f"{str(given)[:40]!r} is not a date such as {_EXAMPLES}")
    year, *rest = filter(None, found.groups())
    return year + "".join(mark + part.zfill(2) for mark, part in zip("--T::", rest, strict=False))


def check_taken(text: str) -> str:
    """Return the first moment of the given date."""
    with suppress(ValueError):
        taken = (period := period_of(text)) + _FIRST_MOMENT[len(period) :]
        return f"{date.fromisoformat(taken[:10])}T{time.fromisoformat(taken[11:])}"
    raise InvalidRequest(f"taken: it is not a date such as {_EXAMPLES}.", "taken")


def month_number(name: str) -> int:
    return 1 + [month[:3] for month in MONTHS].index(name[:3].title())


def dates_named_in(text: str) -> set[str]:
    """Return the years and months that a folder's name or a keyword mentions, such as 1985 and 1985-12."""
    found = set()
    for leading, year, number, trailing in _NAMED.findall(_COUNTER.sub("", text.lower())):
        found.add(year)
        if name := leading or trailing:
            number = f"{month_number(name):02}"
        if number:
            found.add(f"{year}-{number}")
    return found


def are_of_one_burst(one: str | None, other: str | None) -> bool:
    try:
        apart = abs(datetime.fromisoformat(one or "") - datetime.fromisoformat(other or ""))
    except (ValueError, TypeError):
        return False
    return timedelta(0) < apart < _BURST
