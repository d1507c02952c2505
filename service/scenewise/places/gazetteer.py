"""A position is turned into a place, and a name into the places that it can mean.

tools/build_gazetteer.py writes the data. Each half of it is loaded when it is first needed.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenewise.domain.details import Place

DATA = Path(__file__).with_name("gazetteer.npz")
STEPS_PER_DEGREE = 180
COUNTRY_SIZE = 10**7
"""This stands for the population of a country."""

_KM_PER_DEGREE = 111.2
_PEOPLE_PER_KM2 = 3000
"""GeoNames has no borders, so a town is taken to be a disc with this density."""
_IN_TOWN_KM, _IN_COUNTRY_KM = 30, 250
_DECIMALS = 2
"""A position is kept to about a kilometre, which does not give away an address."""


class Located(NamedTuple):
    place: Place
    time_zone: str | None


class KnownPlace(NamedTuple):
    name: str
    population: int


def locate(latitude: float, longitude: float) -> Located:
    """Far from any town, only the region and the country are named. On the high seas, nothing is."""
    rounded = Place(latitude=round(latitude, _DECIMALS), longitude=round(longitude, _DECIMALS))
    towns = _towns()
    numbers, distances = towns.around(latitude, longitude, _IN_TOWN_KM)
    if not (is_in_town := bool(len(numbers))):
        numbers, distances = towns.around(latitude, longitude, _IN_COUNTRY_KM)
    if not len(numbers):
        return Located(rounded, None)
    nearest = numbers[0]
    _, region, country, code, zone = area = towns.area(nearest)
    names: dict[str, Any] = {"region": region, "country": country, "country_code": code}
    if is_in_town:
        # The nearest place is often a quarter of a city. The town is the largest that reaches this far.
        radii = np.sqrt(1 + towns.population[numbers] / (math.pi * _PEOPLE_PER_KM2))
        reaching = [one for one in numbers[distances <= radii] if towns.area(one)[1:4] == area[1:4]] or [
            nearest
        ]
        town, locality = towns.name(max(reaching, key=towns.population.__getitem__)), towns.name(reaching[0])
        names |= {"county": towns.area(reaching[0])[0], "town": town}
        names["locality"] = "" if locality == town else locality
    return Located(replace(rounded, **{level: name for level, name in names.items() if name}), zone)


def places_called(key: str) -> list[KnownPlace]:
    """Return the countries, regions and larger towns that have this `name_key` in any language."""
    names = _names()
    numbers = range(bisect_left(names, f"{key}\t"), bisect_left(names, f"{key}\n"))
    fields = (names[number].split("\t") for number in numbers)
    return [KnownPlace(name, 1000 * int(thousands)) for _, name, thousands in fields]


class _Towns:
    """The towns are in order of latitude."""

    def __init__(self) -> None:
        with np.load(DATA) as data:
            self._latitude, self._longitude = (
                data[side] / np.float32(STEPS_PER_DEGREE) for side in ("latitude", "longitude")
            )
            self.population, self._area = data["population"], data["area"]
            self._names, self._areas = _Lines(data["towns"]), _Lines(data["areas"])

    def around(self, latitude: float, longitude: float, km: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the towns within this distance, nearest first, and their distances."""
        band = np.array([latitude - km / _KM_PER_DEGREE, latitude + km / _KM_PER_DEGREE], np.float32)
        start, end = self._latitude.searchsorted(band)
        east = abs(self._longitude[start:end] - longitude)
        east = np.minimum(east, 360 - east) * math.cos(math.radians(latitude))
        distances = _KM_PER_DEGREE * np.hypot(self._latitude[start:end] - latitude, east)
        (near,) = np.nonzero(distances <= km)
        near = near[np.argsort(distances[near], kind="stable")]
        return start + near, distances[near]

    def name(self, number: int) -> str:
        return self._names[number]

    def area(self, number: int) -> list[str]:
        """Return the county, the region, the country, its code and the time zone."""
        return self._areas[int(self._area[number])].split("\t")


class _Lines:
    """This keeps a text's lines in a tenth of the memory that a list of them would take."""

    def __init__(self, text: np.ndarray) -> None:
        self._text, self._ends = text, np.r_[-1, np.flatnonzero(text == ord("\n")), len(text)]

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, number: int) -> str:
        return self._text[self._ends[number] + 1 : self._ends[number + 1]].tobytes().decode()


@cache
def _towns() -> _Towns:
    return _Towns()


@cache
def _names() -> _Lines:
    with np.load(DATA) as data:
        return _Lines(data["names"])
