"""A JSON filter is checked and parsed into a tree of conditions, which each kind of store translates."""

import difflib
import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import from_json

from scenewise.domain.dates import period_of
from scenewise.domain.details import PLACE_LEVELS
from scenewise.domain.english import key_words, phrase_forms
from scenewise.domain.text import neighbours, word_sequence
from scenewise.errors import InvalidRequest

MAX_DEPTH, MAX_CLAUSES, MAX_VALUES, MAX_WORDS = 8, 64, 1000, 16
FILTER_EXAMPLE = '{"metadata.album": "Lisbon", "objects": "dog"}'
PLACE_FIELDS = tuple(f"place.{level}" for level in (*PLACE_LEVELS, "country_code"))
LABEL_FIELDS = ("objects", "tags", "kind", "keywords", "people", *PLACE_FIELDS)
"""Each has few enough values that the nearest can be suggested for one that no photo has."""
NAME_FIELDS = frozenset((*LABEL_FIELDS, "title", "description"))
"""Their values are compared without case, accents and punctuation."""
_FIELDS = (*LABEL_FIELDS, "place", "place.latitude", "place.longitude", "title", "description", "rating")
_FIELDS += ("taken", "month_day", "named_date", "caption_edited", "missing", "content_hash")
_PLACE_SIGNS = ("place.latitude", "place.country", "place.region", "place.town", "place.locality")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_PAST = "~"
"""After the start of a date, this sorts later than every moment that begins so."""
_BOUNDS = ("gt", "gte", "lt", "lte")

Scalar = str | int | float | bool | None
Writers = Literal["people", "people about it", "anyone about it"]
"""Words about a photo say what it shows, as a title does and a path may not. "Anyone" includes the model."""


@dataclass(frozen=True)
class OneOf:
    field: str
    values: tuple[Scalar, ...]


@dataclass(frozen=True)
class Range:
    """One value of the field lies within all the bounds, and has their type."""

    field: str
    bounds: dict[str, Scalar]
    """The keys are among gt, gte, lt and lte."""


@dataclass(frozen=True)
class Exists:
    field: str


@dataclass(frozen=True)
class Holds:
    """The photo holds each of these words, or its plural or singular."""

    words: tuple[str, ...]
    by: Writers = "people"


@dataclass(frozen=True)
class Reads:
    """The picture's text holds these words. With several, each is a pair of neighbours written as one."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class Not:
    part: "Condition"


@dataclass(frozen=True)
class And:
    parts: "list[Condition]"


@dataclass(frozen=True)
class Or:
    parts: "list[Condition]"


Condition = OneOf | Range | Exists | Holds | Reads | Not | And | Or


@dataclass(frozen=True, eq=False)
class Filter:
    condition: Condition
    source: object
    """The JSON that the condition was parsed from, which a client passes on to its server."""


def parse_filter(given: object) -> Filter | None:
    """Return None if `given` sets no condition."""
    return None if given is None or given == {} else filter_of(given)


def filter_of(given: object) -> Filter:
    try:
        return Filter(_Parser().all_of(given, depth=1), given)
    except ValueError as error:
        raise InvalidRequest(f"filter: {error}.", "filter") from error


def read_filter(text: str | None) -> Filter | None:
    try:
        return parse_filter(from_json((text or "null").encode()))
    except ValueError as error:
        raise InvalidRequest(f"filter: it is not valid JSON: {error}.", "filter") from error


def all_of(*filters: Filter | None) -> Filter | None:
    """Join filters that have each been checked against the limits."""
    given = [one for one in filters if one]
    if len(given) < 2:
        return given[0] if given else None
    return Filter(And([one.condition for one in given]), {"and": [one.source for one in given]})


def any_of(conditions: list[dict[str, Any]]) -> dict[str, Any]:
    """Join conditions that are in JSON."""
    return conditions[0] if len(conditions) == 1 else {"or": conditions}


def showing(thing: str) -> Condition:
    """The model has named the thing, or a person has without denying it."""
    as_object, words = OneOf("objects", tuple(phrase_forms(thing))), tuple(key_words(thing))
    if not 1 <= len(words) < MAX_WORDS:
        return as_object
    undenied = [Not(Holds((denial, *words), "people about it")) for denial in ("no", "without")]
    return Or([as_object, And([Holds(words, "anyone about it"), *undenied])])


class _Parser:
    def __init__(self) -> None:
        self._clauses = self._values = 0

    def all_of(self, given: object, depth: int) -> Condition:
        if not isinstance(given, dict) or not given:
            raise ValueError('expected an object of conditions, such as {"metadata.album": "Lisbon"}')
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        return _all([self._clause(name, value, depth) for name, value in given.items()])

    def _clause(self, name: str, value: object, depth: int) -> Condition:
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            raise ValueError(f"it has more than {MAX_CLAUSES} clauses")
        if name == "not":
            return Not(self.all_of(value, depth + 1))
        if name == "words":
            if not isinstance(value, str) or not 1 <= len(words := key_words(value)) <= MAX_WORDS:
                raise ValueError(f"'words' takes a text of 1 to {MAX_WORDS} words")
            return Holds(tuple(words))
        if name == "text":
            if not isinstance(value, str) or not 1 <= len(sequence := word_sequence(value)) <= MAX_WORDS:
                raise ValueError(f"'text' takes a phrase of 1 to {MAX_WORDS} words")
            return Reads(tuple(neighbours(sequence) or sequence))
        if name in ("and", "or"):
            if not isinstance(value, list) or not value:
                raise ValueError(f"'{name}' takes a list of filters")
            return (And if name == "and" else Or)([self.all_of(part, depth + 1) for part in value])
        if name not in _FIELDS and not name.startswith("metadata."):
            nearest = difflib.get_close_matches(name.lower(), _FIELDS, n=1)
            advice = f". Perhaps you meant '{nearest[0]}'" if nearest else ""
            known = ", ".join(field for field in _FIELDS if "." not in field)
            raise ValueError(
                f"{name[:40]!r} is none of metadata.KEY, {known}, words, text, and, or, not{advice}"
            )
        tests = value if isinstance(value, dict) else {"eq": value}
        if not tests:
            raise ValueError(f"{name[:40]!r} has no operator")
        parts = [self._test(name, kind, operand) for kind, operand in tests.items() if kind not in _BOUNDS]
        if bounds := {kind: operand for kind, operand in tests.items() if kind in _BOUNDS}:
            parts.append(_range(name, bounds))
        return _all(parts)

    def _test(self, field: str, kind: str, operand: object) -> Condition:
        match kind, operand:
            case "eq", _:
                return self._test(field, "in", [operand])
            case "ne", _:
                return Not(self._test(field, "in", [operand]))
            case "in", list(values):
                self._values += len(values)
                if self._values > MAX_VALUES:
                    raise ValueError(f"it has more than {MAX_VALUES} values")
                return _one_of(field, tuple(map(_scalar, values)))
            case "exists", bool(wanted):
                held = Or(list(map(Exists, _PLACE_SIGNS))) if field == "place" else Exists(field)
                return held if wanted else Not(held)
            case "in" | "exists", _:
                raise ValueError("'in' takes a list, and 'exists' takes true or false")
        raise ValueError(f"{kind[:40]!r} is none of the operators eq, ne, in, gt, gte, lt, lte and exists")


def _all(parts: list[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else And(parts)


def _one_of(field: str, values: tuple[Scalar, ...]) -> Condition:
    if field == "place":
        return Or([OneOf(level, values) for level in PLACE_FIELDS])
    if field == "taken" and values:
        if len(values) > MAX_CLAUSES:
            raise ValueError(f"'taken' has more than {MAX_CLAUSES} dates; give a range")
        return Or([_range(field, {"gte": value, "lte": value}) for value in values])
    return OneOf(field, values)


def _range(field: str, bounds: dict[str, Any]) -> Range:
    """A date stands for its whole year, month or day. In the metadata, only a day is known to be a date."""
    if field == "place":
        raise ValueError("a range takes place.latitude or place.longitude")
    if field == "taken":
        bounds = {kind: period_of(bound) for kind, bound in bounds.items()}
    for kind in bounds.keys() & {"gt", "lte"}:
        if field == "taken" or (isinstance(bounds[kind], str) and _DAY.fullmatch(bounds[kind])):
            bounds = bounds | {kind: bounds[kind] + _PAST}
    types = {type(bound) for bound in bounds.values()}
    if not (types <= {int, float} or types == {str}):
        raise ValueError("the bounds of a range are all numbers or all strings")
    return Range(field, {kind: _scalar(bound) for kind, bound in bounds.items()})


def _scalar(value: object) -> Scalar:
    if not isinstance(value, Scalar) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError('a value is a string, a number, true, false or null; for several, use {"in": [...]}')
    return value
