"""The postings table answers filters, whose trees are translated here, and finds a query's exact words."""

import operator
from collections.abc import Callable, Iterable
from functools import cache

import sqlalchemy as sa

from scenewise.domain.english import forms, key_words
from scenewise.domain.filters import MAX_WORDS, And, Condition, Exists, Holds, Not, OneOf, Or, Range
from scenewise.storage.sql import terms
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.schema import photos, postings
from scenewise.storage.sql.terms import Source

_MAX_COUNT = 1000
"""A word's photos are counted only this far, which is enough to find the rarest word."""
EVERY_KEY = sa.select(photos.c.key).where(photos.c.collection_key == sa.bindparam("collection"))
_POSTED = sa.select(postings.c.key).where(postings.c.collection_key == sa.bindparam("collection")).distinct()
_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def matching_keys(condition: Condition) -> sa.Select:
    """Select the key of each photo that matches, once. The statement takes the parameter `collection`."""
    match condition:
        case OneOf(field, values):
            return _POSTED.where(postings.c.term.in_([terms.value_term(field, value) for value in values]))
        case Range():
            return _POSTED.where(*_limits(condition))
        case Exists(field):
            prefix = terms.field_prefix(field)
            return _POSTED.where(postings.c.term >= prefix, postings.c.term < prefix + terms.END)
        case Holds(text):
            either = (_word_terms(word, [Source.ABOUT, Source.AROUND]) for word in key_words(text))
            return _combine(sa.intersect, (_POSTED.where(postings.c.term.in_(one)) for one in either))
        case Not(part):
            return _combine(sa.except_, [EVERY_KEY, matching_keys(part)])
        case And(parts):
            return _combine(sa.intersect, map(matching_keys, parts))
        case Or(parts):
            return _combine(sa.union, map(matching_keys, parts))


def _limits(condition: Range) -> Iterable[sa.ColumnElement[bool]]:
    field, bounds = condition.field, condition.bounds
    for kind, bound in bounds.items():
        yield _COMPARISONS[kind](postings.c.term, terms.value_term(field, bound))
    # A database seeks by one bound at each end, so the limits of the type are added only at an open end.
    start = terms.type_prefix(field, next(iter(bounds.values())))
    if not bounds.keys() & {"gt", "gte"}:
        yield postings.c.term >= start
    if not bounds.keys() & {"lt", "lte"}:
        yield postings.c.term < start + terms.END


def _combine(operation: Callable[..., sa.CompoundSelect], parts: Iterable[sa.Select]) -> sa.Select:
    first, *others = parts
    # Named subqueries keep the statement flat, which SQLite's parser needs because its stack is shallow.
    return sa.select(operation(first, *others).cte().c.key) if others else first


def keys_with_words(rows: PhotoRows, text: str, *, by_person: bool) -> set[int]:
    """Return the keys of the photos that hold every word. With `by_person`, model captions are ignored.

    Most queries have a word that no photo holds. The longest word is tried first, as the likeliest to be it.
    """
    words = sorted(key_words(text), key=lambda word: (-len(word), word))
    if not 1 <= len(words) <= MAX_WORDS:
        return set()
    counted = []
    for word in words:
        sources = [Source.ABOUT, Source.AROUND, *([] if by_person else [Source.MODEL])]
        either = _word_terms(word, sources)
        if not (count := rows.execute(_COUNT, **_parameters([either])).scalar_one()):
            return set()
        counted.append((count, either))
    rarest_first = [either for _, either in sorted(counted)]
    return set(rows.execute(_with_words(len(words)), **_parameters(rarest_first)).scalars())


def _word_terms(word: str, sources: Iterable[Source]) -> list[bytes]:
    return [terms.word_term(form, source) for source in sources for form in forms(word)]


def _parameters(words: list[list[bytes]]) -> dict[str, list[bytes]]:
    return {f"terms_{n}": either for n, either in enumerate(words)}


@cache
def _with_words(word_count: int) -> sa.Select:
    """The statement walks the first word's photos, and looks each one up under the other words."""

    def posted(n: int) -> sa.Select:
        table = postings.alias()
        either = sa.bindparam(f"terms_{n}", type_=sa.LargeBinary)
        in_collection = table.c.collection_key == sa.bindparam("collection")
        return sa.select(table.c.key).where(in_collection, table.c.term.in_(either))

    first, *others = map(posted, range(word_count))
    key = first.selected_columns.key
    return first.where(*(other.where(other.selected_columns.key == key).exists() for other in others))


_COUNT = sa.select(sa.func.count()).select_from(_with_words(1).limit(_MAX_COUNT).subquery())
