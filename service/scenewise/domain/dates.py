"""A date that a user gives is written as the start of an ISO 8601 time, and means all that begins so."""

import re
from contextlib import suppress
from datetime import date, time

from scenewise.errors import InvalidRequest

_DATE = re.compile(
    r"""(\d{4}) (?: [-/:.](\d\d?) (?: [-/:.](\d\d?)
        (?: [T\ ](\d\d?) (?: :(\d\d) (?: :(\d\d) (?:\.\d+)? )? )? \ ?(?:Z|[-+]\d\d:?(?:\d\d)?)? )? )? )?""",
    re.VERBOSE | re.ASCII,
)
_FIRST_MOMENT = "0001-01-01T00:00:00"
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
