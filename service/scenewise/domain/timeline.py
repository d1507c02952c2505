"""A timeline counts photos by the year and the month in which they were taken."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

_MONTH = re.compile(r"\d{4}-\d\d")


@dataclass(frozen=True)
class Month:
    month: str
    count: int


@dataclass(frozen=True)
class Year:
    year: str
    count: int
    months: list[Month]


@dataclass(frozen=True)
class Timeline:
    """The latest year and month come first. Each can be given as `taken` in a filter."""

    years: list[Year]
    undated: int

    @staticmethod
    def of(counts: Mapping[str | None, int]) -> "Timeline":
        """The counts are by month, such as "2019-07". Any other key counts as no date."""
        dated = sorted((month for month in counts if month and _MONTH.fullmatch(month)), reverse=True)
        years = []
        for year, its_months in groupby(dated, lambda month: month[:4]):
            months = [Month(month, counts[month]) for month in its_months]
            years.append(Year(year, sum(month.count for month in months), months))
        return Timeline(years, sum(counts.values()) - sum(year.count for year in years))
