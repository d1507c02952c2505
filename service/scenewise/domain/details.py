"""A photo's details are what its file and its sidecars say of it."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from pydantic import Field, with_config

from scenewise.domain.checks import MAX_TEXT_LENGTH

MAX_NAME_LENGTH, MAX_NAMES = 128, 200
"""These bound a keyword or the name of a person or place, and the number of keywords or of people."""
PLACE_LEVELS = ("locality", "town", "county", "region", "country")

_Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=r"^[^\x00]*$")]
_Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
_Names = Annotated[tuple[_Name, ...], Field(max_length=MAX_NAMES)]


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True)
class Place:
    locality: _Name | None = None
    """A quarter or suburb of the town, or a spot that a person has named."""
    town: _Name | None = None
    county: _Name | None = None
    region: _Name | None = None
    country: _Name | None = None
    country_code: _Name | None = None
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    """The position is rounded to two decimals, which is about a kilometre."""
    longitude: Annotated[float, Field(ge=-180, le=180)] | None = None

    def names(self) -> list[str]:
        """Return the names from the narrowest to the widest."""
        return list(dict.fromkeys(name for level in PLACE_LEVELS if (name := getattr(self, level))))


@with_config(allow_inf_nan=False, use_attribute_docstrings=True)
@dataclass(frozen=True, kw_only=True)
class Details:
    taken: _Text | None = None
    """The date taken, in ISO 8601 with no time zone."""
    place: Place | None = None
    title: _Text | None = None
    description: _Text | None = None
    keywords: _Names = ()
    people: _Names = ()
    rating: Annotated[int, Field(ge=-1, le=5)] | None = None
    """It is from 1 to 5 stars, or -1 for a photo that was rejected."""

    def details(self) -> dict[str, Any]:
        """Return only these fields, also of a subclass."""
        return {field.name: getattr(self, field.name) for field in fields(Details)}
