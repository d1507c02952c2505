"""A JSON filter, checked and turned into a statement that selects the keys of the photos that match."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from scenewise.errors import InvalidRequest
from scenewise.storage import terms
from scenewise.storage.schema import photos, postings

MAX_DEPTH = 8
MAX_CLAUSES = 64
MAX_VALUES = 1000

_FIELDS = ("objects", "taken", "caption_edited")
_RANGES = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_EVERY_PHOTO = sa.select(photos.c.key).where(photos.c.collection_key == sa.bindparam("collection"))
_POSTED = sa.select(postings.c.key).where(postings.c.collection_key == sa.bindparam("collection")).distinct()


@dataclass(frozen=True, eq=False)
class Filter:
    keys: sa.Select
    """Each key once. Takes the parameter `collection`."""


def parse_filter(given: object) -> Filter | None:
    """None where `given` sets no condition."""
    if given is None or given == {}:
        return None
    try:
        return Filter(_Parser().all_of(given, depth=1))
    except ValueError as error:
        raise InvalidRequest(f"filter: {error}.", "filter") from error


def read_filter(text: str | None) -> Filter | None:
    try:
        return parse_filter(from_json(text or "null"))
    except ValueError as error:
        raise InvalidRequest(f"filter: it is not valid JSON: {error}.", "filter") from error


class _Parser:
    def __init__(self) -> None:
        self._clauses = self._values = 0

    def all_of(self, given: object, depth: int) -> sa.Select:
        if not isinstance(given, dict) or not given:
            raise ValueError('expected an object of conditions, such as {"metadata.album": "Lisbon"}')
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        return _combine(sa.intersect, [self._clause(name, value, depth) for name, value in given.items()])

    def _clause(self, name: str, value: object, depth: int) -> sa.Select:
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            raise ValueError(f"it has more than {MAX_CLAUSES} clauses")
        if name == "not":
            return _negate(self.all_of(value, depth + 1))
        if name in ("and", "or"):
            if not isinstance(value, list) or not value:
                raise ValueError(f"'{name}' takes a list of filters")
            parts = [self.all_of(part, depth + 1) for part in value]
            return _combine(sa.intersect if name == "and" else sa.union, parts)
        if name not in _FIELDS and not name.startswith("metadata."):
            raise ValueError(f"{name[:40]!r} is none of metadata.KEY, {', '.join(_FIELDS)}, and, or, not")
        tests = value if isinstance(value, dict) else {"eq": value}
        if not tests:
            raise ValueError(f"{name[:40]!r} has no operator")
        parts = [self._test(name, kind, operand) for kind, operand in tests.items() if kind not in _RANGES]
        if bounds := {kind: operand for kind, operand in tests.items() if kind in _RANGES}:
            parts.append(_within(name, bounds))
        return _combine(sa.intersect, parts)

    def _test(self, field: str, kind: str, operand: object) -> sa.Select:
        match kind, operand:
            case "eq", _:
                return self._test(field, "in", [operand])
            case "ne", _:
                return _negate(self._test(field, "in", [operand]))
            case "in", list(values):
                self._values += len(values)
                if self._values > MAX_VALUES:
                    raise ValueError(f"it has more than {MAX_VALUES} values")
                return _POSTED.where(postings.c.term.in_([_term(field, value) for value in values]))
            case "exists", bool(wanted):
                having = _starting_with(terms.field_prefix(field))
                return having if wanted else _negate(having)
            case "in" | "exists", _:
                raise ValueError("'in' takes a list, and 'exists' takes true or false")
        raise ValueError(f"{kind[:40]!r} is none of the operators eq, ne, in, gt, gte, lt, lte and exists")


def _within(field: str, bounds: dict[str, Any]) -> sa.Select:
    """One value must lie within all the bounds, and be of their type."""
    kinds = {type(bound) for bound in bounds.values()}
    if not (kinds <= {int, float} or kinds == {str}):
        raise ValueError("the bounds of a range are all numbers or all strings")
    start = terms.type_prefix(field, next(iter(bounds.values())))
    # A database seeks by one bound at each end, so the type's own are used only where an end is open.
    limits = [_RANGES[kind](postings.c.term, _term(field, bound)) for kind, bound in bounds.items()]
    if not bounds.keys() & {"gt", "gte"}:
        limits.append(postings.c.term >= start)
    if not bounds.keys() & {"lt", "lte"}:
        limits.append(postings.c.term < start + terms.END)
    return _POSTED.where(*limits)


def _starting_with(prefix: bytes) -> sa.Select:
    return _POSTED.where(postings.c.term >= prefix, postings.c.term < prefix + terms.END)


def _term(field: str, value: object) -> bytes:
    if not isinstance(value, terms.Scalar) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError('a value is a string, a number, true, false or null; for several, use {"in": [...]}')
    return terms.value_term(field, value)


def _negate(keys: sa.Select) -> sa.Select:
    return _combine(sa.except_, [_EVERY_PHOTO, keys])


def _combine(operation: Callable[..., sa.CompoundSelect], parts: list[sa.Select]) -> sa.Select:
    # Named subqueries keep the statement flat: SQLite's parser has a shallow stack.
    return parts[0] if len(parts) == 1 else sa.select(operation(*parts).cte().c.key)
