"""A period is a run of whole days. This module names periods, and turns them into bounds of a filter."""

from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from scenewise.domain.dates import MONTHS

DAY = timedelta(1)


class Period(NamedTuple):
    """An open end is `date.min` or `date.max`."""

    first: date
    last: date

    @staticmethod
    def days(first: date, count: int = 1) -> "Period":
        return Period(first, first + (count - 1) * DAY)

    @staticmethod
    def months(year: int, month: int, count: int = 1) -> "Period":
        return Period(first := date(year, month, 1), first + relativedelta(months=count) - DAY)

    @staticmethod
    def years(year: int, count: int = 1) -> "Period":
        return Period.months(year, 1, 12 * count)

    @staticmethod
    def around(day: date, unit: str) -> "Period":
        """Return the day, week, weekend, month or year that holds a day. A week begins on Monday."""
        monday = day - day.weekday() * DAY
        return {
            "day": Period.days(day),
            "week": Period.days(monday, 7),
            "weekend": Period.days(monday + 5 * DAY, 2),
            "month": Period.months(day.year, day.month),
            "year": Period.years(day.year),
        }[unit]

    def covers(self, start_of_date: str) -> bool:
        """Tell whether all of a year or a month, written as in ISO 8601, lies within the period."""
        year, *month = map(int, start_of_date.split("-"))
        whole = Period.months(year, *month) if month else Period.years(year)
        return self.first <= whole.first and whole.last <= self.last

    def bounds(self) -> dict[str, str]:
        size = (4, 7, 10)[self._precision() - 1]
        ends = {"gte": self.first, "lte": self.last}
        return {kind: end.isoformat()[:size] for kind, end in ends.items() if date.min < end < date.max}

    def yearly_bounds(self) -> list[dict[str, str]]:
        """Return the ranges of the month and the day. A period that spans the new year has two."""
        first, last = (day.isoformat()[5:] for day in self)
        return [{"gte": first, "lte": last}] if first <= last else [{"gte": first}, {"lte": last}]

    def label(self, *, with_year: bool = True) -> str:
        """Such as "2019", "June to August 2021" or "Before 14 July 2021"."""
        precision = self._precision() if with_year else max(2, self._precision())

        def fields(day: date) -> list[str]:
            return [str(day.day), MONTHS[day.month - 1], str(day.year)][
                -precision : None if with_year else -1
            ]

        if self.first == date.min:
            return " ".join(["Before", *fields(self.last + DAY)])
        if self.last == date.max:
            return " ".join(["Since", *fields(self.first)])
        first, last = fields(self.first), fields(self.last)
        for shared in reversed(last):
            if first[-1] != shared:
                break
            first.pop()
        return " ".join([*first, "to", *last] if first else last)

    def _precision(self) -> int:
        """Return 1 for whole years, 2 for whole months, and otherwise 3."""
        edges = [self.first, date.min if self.last == date.max else self.last + DAY]
        if any(edge.day > 1 for edge in edges):
            return 3
        return 2 if any(edge.month > 1 for edge in edges) else 1
