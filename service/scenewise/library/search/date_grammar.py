"""Single dates are parsed here: days, months, seasons, holidays, years, decades and times before today."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, Literal

from dateutil.easter import easter
from dateutil.relativedelta import relativedelta

from scenewise.domain.dates import MONTH, month_number
from scenewise.library.search.periods import DAY, Period
from scenewise.library.search.wording import BREAK, pattern

Yearly = Callable[[int], Period]
"""It gives the period of a day, month, season or holiday in a year."""
Form = Literal["year", "decade", "month", "day", "occasion", "certain"]
"""A season, or a holiday that is more than a day, is an occasion. A certain form can mean nothing else."""
LEAP_YEAR = 2024

_HOLIDAYS = {
    "christmas eve": (12, 24, 1),
    "christmas day": (12, 25, 1),
    "christmas": (12, 24, 3),
    "xmas": (12, 24, 3),
    "boxing day": (12, 26, 1),
    "new years eve": (12, 31, 2),
    "new years day": (1, 1, 1),
    "valentines day": (2, 14, 1),
    "halloween": (10, 31, 1),
}
"""Each has its month, its day and its length in days."""
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_DECADES = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties")

_YEAR = r"(?:18[4-9]|19\d|20\d)\d"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
TO = r"(?: ?- ?| (?:to|until|till|through|thru) )"
_DAYS = rf"{_DAY}(?:{TO}{_DAY})?"
_COUNT = rf"(\d{{1,3}}|a couple of|an?|{'|'.join(_NUMBERS)})"
_POSSESSIVE = r"(year|valentine)'?s?"
"""People write New Year's Eve with or without its apostrophe and its s."""
_HOLIDAY = re.sub(_POSSESSIVE, r"\1'?s?", "|".join(_HOLIDAYS))
_START = pattern(
    rf"(?<![^\s(,{BREAK}])(?:'?\d|(?:{MONTH}|{_HOLIDAY}|new year|easter|last|past|this|today|yesterday"
    rf"|early|mid|late|{'|'.join([*_SEASONS, *_WEEKDAYS, *_DECADES])})\b|{_COUNT} \w+ ago|the (?:last|past))"
)
_IN_CHINESE = pattern(rf"(?<!\d)({_YEAR})年(?!代)(?:(\d\d?)月(?:(\d\d?)[日号])?)?[的の]?")
"""Japanese writes a date in the same way."""
_OF_YEAR = pattern(rf"\.?,? (?:of |in )?({_YEAR}|'\d\d|last year|this year)\b")
_NEXT_YEAR = pattern(r" ?[-/] ?(?:\d\d)?\d\d\b")


@dataclass(frozen=True)
class DatePhrase:
    start: int
    end: int
    form: Form
    periods: tuple[Period, ...] = ()
    yearly: tuple[Yearly, ...] = ()
    """A phrase that names no year has these, and no periods."""


class DateGrammar:
    """The text is in lower case, with plain spaces, hyphens and apostrophes."""

    def __init__(self, text: str, today: date, is_southern: Callable[[], bool]) -> None:
        self._text, self._today, self._is_southern = text, today, is_southern

    def starts(self) -> list[int]:
        return sorted(found.start() for one in (_START, _IN_CHINESE) for found in one.finditer(self._text))

    def date_at(self, start: int) -> DatePhrase | None:
        """Return the longest date that begins here. Impossible ones raise ValueError, and are passed over."""
        found = []
        for read in (self._in_chinese, self._with_year, self._without_year, self._modified):
            with suppress(ValueError):
                for phrase in read(start):
                    found.append(phrase)
        return max(found, key=lambda phrase: phrase.end, default=None)

    def _rules(self, start: int, rules: dict[str, Callable[..., Any]]) -> Iterator[tuple[int, Any]]:
        """Yield the end of each rule's match, and what the rule makes of its groups."""
        for rule, make in rules.items():
            if found := pattern(rule + r"\b").match(self._text, start):
                yield found.end(), make(*found.groups())

    def _in_chinese(self, start: int) -> Iterator[DatePhrase]:
        if found := _IN_CHINESE.match(self._text, start):
            day = date(*(int(number or 1) for number in found.groups()))
            unit = "day" if found[3] else "month" if found[2] else "year"
            yield DatePhrase(start, found.end(), "certain", (Period.around(day, unit),))

    def _with_year(self, start: int) -> Iterator[DatePhrase]:
        today = self._today
        for end, year in self._rules(start, {rf"({_YEAR})": int}):
            yield DatePhrase(start, end, "year", (Period.years(year),))
        decades: dict[str, Callable[..., Any]] = {
            rf"({_YEAR}(?<=0))'?s": int,
            r"'?(\d0)'?s": self._year,
            f"({'|'.join(_DECADES)})": lambda name: 1920 + 10 * _DECADES.index(name),
        }
        for end, year in self._rules(start, decades):
            yield DatePhrase(start, end, "decade", (Period.years(year, 10),))
        rules: dict[str, Callable[..., Any]] = {
            rf"({_YEAR})[-/.](\d\d?)[-/.](\d\d?)": lambda *ymd: [Period.days(date(*map(int, ymd)))],
            rf"({_YEAR})[-/](\d\d)": _month_or_years,
            rf"(\d\d?)[-/.](\d\d?)[-/.]({_YEAR}|(?<=/)\d\d)": self._either_day,
            rf"(\d\d?)/({_YEAR})": lambda month, year: [Period.months(int(year), int(month))],
            "today|this (?:morning|afternoon|evening)": lambda: [Period.days(today)],
            "yesterday(?: morning| afternoon| evening)?": lambda: [Period.days(today - DAY)],
            "last night": lambda: [Period.days(today - DAY, 2)],
            "(last|this) (week|weekend|month|year)": self._this_or_last,
            rf"(?:last |this |(?<=\bon )|(?<=\bfrom )|(?<=\bsince ))({'|'.join(_WEEKDAYS)})": self._weekday,
            rf"{_COUNT} (day|week|month|year)s? ago": lambda n, unit: [
                Period.around(self._ago(n, unit), unit)
            ],
            rf"(?:the )?(?:last|past) {_COUNT} (day|week|month|year)s?": self._so_far,
            "(?:the last|(?:the |this )?past) (week|month|year)": partial(self._so_far, "1"),
        }
        for end, periods in self._rules(start, rules):
            yield DatePhrase(start, end, "certain", tuple(periods))

    def _without_year(self, start: int) -> Iterator[DatePhrase]:
        """Yield each day, month, season or holiday that begins here, with the year that follows it."""
        today = self._today
        rules: dict[str, Callable[..., Any]] = {
            f"({MONTH})": lambda name: ("month", partial(Period.months, month=month_number(name))),
            rf"{_DAYS}(?: of)? ({MONTH})": lambda first, last, name: ("day", _days(name, first, last)),
            rf"({MONTH})\.? (?:the )?{_DAYS}": lambda name, first, last: ("day", _days(name, first, last)),
            r"(?<=\bon )this day": lambda: ("day", _holiday(today.month, today.day, 1)),
            f"({'|'.join(_SEASONS)})": lambda name: ("occasion", partial(self._season, name)),
            f"({_HOLIDAY})": _named_holiday,
            "(?<!chinese )(?<!lunar )new year'?s?": lambda: (
                "occasion",
                lambda year: Period.days(date(year - 1, 12, 31), 2),
            ),
            "easter": lambda: ("occasion", lambda year: Period.days(easter(year) - 2 * DAY, 4)),
            "easter (?:sunday|day)": lambda: ("occasion", lambda year: Period.days(easter(year))),
        }
        for end, (form, yearly) in self._rules(start, rules):
            if not (found := _OF_YEAR.match(self._text, end)):
                if form != "occasion":
                    yearly(LEAP_YEAR)  # This raises ValueError for a day such as 31 June.
                yield DatePhrase(start, end, form, yearly=(yearly,))
                continue
            periods, end = [yearly(year := self._year(found[1]))], found.end()
            if form == "occasion" and periods[0].last > date(year + 1, 2, 1):
                # The winter of 2019 may be the one that ends in 2019, unless it is written 2019/20.
                if both := _NEXT_YEAR.match(self._text, end):
                    end = both.end()
                else:
                    periods.insert(0, Period.months(year, 1, 2))
            yield DatePhrase(start, end, "certain", tuple(periods))

    def _modified(self, start: int) -> Iterator[DatePhrase]:
        """Yield the likes of "last July", "2021 July" and "early 2019"."""
        for end, word in self._rules(start, {rf"(last|this|early|mid|late|{_YEAR})(?: past)?[ -]": str}):
            if not (rest := self.date_at(end)):
                continue
            if word in ("early", "mid", "late"):
                periods = tuple(_half(period, word) for period in rest.periods)
                halves = tuple(_yearly_half(whole, word) for whole in rest.yearly)
                yield DatePhrase(
                    start, rest.end, "day" if rest.form == "month" else rest.form, periods, halves
                )
            elif rest.yearly:
                (yearly,) = rest.yearly
                period = yearly(int(word)) if word.isdigit() else self.latest(yearly, word)
                yield DatePhrase(start, rest.end, "certain", (period,))

    def latest(self, yearly: Yearly, word: str) -> Period:
        """The last July is the latest that has ended, and this July is the latest that has begun."""
        periods = map(yearly, range(self._today.year + 1, self._today.year - 3, -1))
        return next(
            one for one in periods if (one.last + DAY if word == "last" else one.first) <= self._today
        )

    def _year(self, written: str) -> int:
        if written.endswith("year"):
            return self._today.year - (written == "last year")
        year = int(written.lstrip("'"))
        return year if year >= 100 else self._today.year - (self._today.year - year) % 100

    def _either_day(self, first: str, second: str, year: str) -> list[Period]:
        """03/04/2021 is 3 April in most countries, and 4 March in the United States."""
        pairs = sorted({(int(first), int(second)), (int(second), int(first))})
        return [
            Period.days(date(self._year(year), *pair)) for pair in pairs if pair[0] <= 12 or pair == pairs[0]
        ]

    def _season(self, name: str, year: int) -> Period:
        return Period.months(year, (_SEASONS[name] + 6 * self._is_southern()) % 12 or 12, 3)

    def _this_or_last(self, word: str, unit: str) -> list[Period]:
        present = Period.around(self._today, unit)
        if word == "this" and present.first <= self._today:
            return [present]
        return [Period.around(self._ago("1", unit.removesuffix("end")), unit)]

    def _weekday(self, name: str) -> list[Period]:
        return [Period.days(self._today - ((self._today.weekday() - _WEEKDAYS.index(name)) % 7 or 7) * DAY)]

    def _so_far(self, count: str, unit: str) -> list[Period]:
        return [Period(self._ago(count, unit), self._today)]

    def _ago(self, count: str, unit: str) -> date:
        count = count.replace("a couple of", "two")
        number = int(count) if count.isdigit() else _NUMBERS.index(count) + 1 if count in _NUMBERS else 1
        size: dict[str, Any] = {unit + "s": number}
        return self._today - relativedelta(**size)


def _days(month: str, first: str, last: str | None) -> Yearly:
    return lambda year: Period(
        *sorted(date(year, month_number(month), int(day)) for day in (first, last or first))
    )


def _holiday(month: int, day: int, length: int) -> Yearly:
    return lambda year: Period.days(date(year, month, day), length)


def _named_holiday(written: str) -> tuple[Form, Yearly]:
    """Christmas is also what a picture can show, whereas Christmas Day is a date."""
    name = re.sub(_POSSESSIVE, r"\1s", written)
    return "day" if " " in name else "occasion", _holiday(*_HOLIDAYS[name])


def _month_or_years(year: str, second: str) -> list[Period]:
    """2021-07 is a month, and 2018-19 is two years."""
    if int(second) <= 12:
        return [Period.months(int(year), int(second))]
    if not 0 < (more := int(second) - int(year) % 100) <= 10:
        raise ValueError(f"{year}-{second} is neither a month nor a span of years.")
    return [Period.years(int(year), more + 1)]


def _yearly_half(yearly: Yearly, which: str) -> Yearly:
    return lambda year: _half(yearly(year), which)


def _half(period: Period, which: str) -> Period:
    """Return the early, middle or late half. For a year or more, it is rounded to whole months."""
    quarter = (period.last - period.first) / 4
    first = period.first + quarter * ("early", "mid", "late").index(which)
    last = period.last if which == "late" else first + 2 * quarter
    if quarter.days < 90:
        return Period(first, last)
    return Period(Period.around(first + 9 * DAY, "month").first, Period.around(last - 9 * DAY, "month").last)
