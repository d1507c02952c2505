"""The postings table answers filters, whose trees are translated here, and finds a query's exact words."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce

import sqlalchemy as sa

from scenewise.domain.filters import MAX_WORDS, And, Condition, Holds, Not, Or, Reads
from scenewise.storage.sql.key_sets import EVERY_PHOTO, NO_PHOTO, KeySet, as_one_text, read_keys
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.schema import photos, postings
from scenewise.storage.sql.terms import SOURCES, Sought, Source, TermRange, sought_by, word_term, word_terms

_MAX_COUNT = 1000
"""A word's photos are counted only this far, which is enough to find the rarest word."""
EVERY_KEY = sa.select(photos.c.key).where(photos.c.collection_key == sa.bindparam("collection"))
_POSTED = sa.select(postings.c.key).where(postings.c.collection_key == sa.bindparam("collection"))


def matching_keys(condition: Condition) -> sa.Select:
    """Select the key of each photo that matches, once. The statement takes the parameter `collection`."""
    match condition:
        case Holds(words, by):
            each = (posted_under(word_terms(word, SOURCES[by])).distinct() for word in words)
            return _combine(sa.intersect, each)
        case Reads(words):
            return _combine(sa.intersect, (posted_under((word_term(word, Source.READ),)) for word in words))
        case Not(Not(part)):
            return matching_keys(part)
        case Not(part):
            return _combine(sa.except_, [EVERY_KEY, matching_keys(part)])
        case And(parts):
            # The whole collection is then read once at most, however many parts are negative.
            wanted = [matching_keys(part) for part in parts if not isinstance(part, Not)] or [EVERY_KEY]
            unwanted = [matching_keys(part.part) for part in parts if isinstance(part, Not)]
            return _combine(sa.except_, [_combine(sa.intersect, wanted), *unwanted])
        case Or(parts) if any(isinstance(part, Not) for part in parts):
            return matching_keys(
                Not(And([part.part if isinstance(part, Not) else Not(part) for part in parts]))
            )
        case Or(parts):
            return _combine(sa.union, map(matching_keys, parts))
        case _:
            return posted_under(sought_by(condition)).distinct()


def read_matching(rows: PhotoRows, condition: Condition) -> KeySet:
    """Read what `matching_keys` selects. Only the postings that the condition names are read."""
    match condition:
        case Holds(words, by):
            return keys_with_words(rows, words, SOURCES[by])
        case Reads():
            return read_keys(rows, as_one_text(matching_keys(condition)))
        case Not(part):
            return ~read_matching(rows, part)
        case And(parts):
            return reduce(lambda kept, part: kept and kept & read_matching(rows, part), parts, EVERY_PHOTO)
        case Or(parts):
            return ~read_matching(rows, And(list(map(Not, parts))))
        case _:
            return read_keys(rows, as_one_text(posted_under(sought_by(condition))))


def posted_under(sought: Sought) -> sa.Select:
    """A photo with several of the terms is selected several times."""
    if isinstance(sought, TermRange):
        start, end = sought.prefix + sought.start, sought.prefix + sought.end
        return _POSTED.where(postings.c.term >= start, postings.c.term < end)
    return _POSTED.where(postings.c.term.in_(sought))


def _combine(operation: Callable[..., sa.CompoundSelect], parts: Iterable[sa.Select]) -> sa.Select:
    first, *others = parts
    # Named subqueries keep the statement flat, which SQLite's parser needs because its stack is shallow.
    return sa.select(operation(first, *others).cte().c.key) if others else first


def keys_with_words(rows: PhotoRows, words: Sequence[str], sources: Sequence[Source]) -> KeySet:
    """Return the photos that hold every word, each in any of the sources.

    Most queries have a word that no photo holds. The longest word is tried first, as the likeliest to be it.
    """
    if not 1 <= len(words) <= MAX_WORDS:
        return NO_PHOTO
    if len(words) == 1:
        return read_keys(rows, _keys_with_words(1), **_parameters([word_terms(words[0], sources)]))
    counted = []
    for word in sorted(words, key=lambda word: (-len(word), word)):
        either = word_terms(word, sources)
        if not (count := rows.execute(_COUNT, **_parameters([either])).scalar_one()):
            return NO_PHOTO
        counted.append((count, either))
    rarest_first = [either for _, either in sorted(counted)]
    return read_keys(rows, _keys_with_words(len(words)), **_parameters(rarest_first))


def _parameters(words: list[tuple[bytes, ...]]) -> dict[str, tuple[bytes, ...]]:
    return {f"terms_{n}": either for n, either in enumerate(words)}


@cache
def _keys_with_words(word_count: int) -> sa.Select:
    return as_one_text(_with_words(word_count))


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
