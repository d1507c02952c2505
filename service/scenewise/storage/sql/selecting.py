"""Statements on all the photos that a filter, or a list of ids, chooses."""

from collections.abc import Iterable, Sequence
from functools import reduce

import sqlalchemy as sa

from scenewise.domain.deletions import Deleted
from scenewise.domain.filters import And, Condition, Filter, Not, Or
from scenewise.domain.photos import Photo
from scenewise.domain.timeline import Timeline
from scenewise.storage.sql.counts import count_by_month
from scenewise.storage.sql.photo_rows import IN_COLLECTION, PHOTOS, PhotoRows, to_photo
from scenewise.storage.sql.postings import matching_keys
from scenewise.storage.sql.schema import photos

Chosen = tuple[str, ...] | Filter | None
"""None chooses every photo."""
_MONTH = sa.literal_column("substr(photos.taken, 1, 7)", sa.Text)


def read_timeline(rows: PhotoRows, only: Filter | None) -> Timeline:
    if not only:
        return Timeline.of(count_by_month(rows))
    counts = sa.select(_MONTH, sa.func.count()).where(is_among(only)).group_by(_MONTH)
    return Timeline.of(dict(rows.execute(counts).all()))


def choose_keys(rows: PhotoRows, chosen: Chosen) -> tuple[list[int], Deleted]:
    """Return the chosen photos' keys in rising order, and what deleting those photos would take away."""
    wanted = sa.select(photos.c.key, photos.c.model_caption.is_not(None), photos.c.file.is_not(None))
    found = rows.execute(wanted.where(is_among(chosen)).order_by(photos.c.key)).all()
    edited, files = (sum(row[column] for row in found) for column in (1, 2))
    return [row.key for row in found], Deleted(len(found), edited, files)


def read_photos(rows: PhotoRows, keys: Sequence[int], chosen: Chosen = None) -> dict[int, Photo]:
    """Return the photos that have these keys, and are among the chosen."""
    wanted = PHOTOS.where(photos.c.key.in_(keys), is_among(chosen))
    return {row.key: to_photo(row) for row in rows.execute(wanted)}


def keys_passing(rows: PhotoRows, condition: Condition, keys: Iterable[int]) -> set[int]:
    """Put some thousands of photos to a condition, without reading the postings of any others."""
    left = set(keys)
    match condition:
        case Not(part):
            return left - keys_passing(rows, part, left)
        case And(parts):
            return reduce(lambda kept, part: keys_passing(rows, part, kept), parts, left)
        case Or(parts):
            return keys_passing(rows, Not(And(list(map(Not, parts)))), left)
    matching = matching_keys(condition)
    return left and set(rows.execute(matching.where(matching.selected_columns.key.in_(left))).scalars())


def is_among(chosen: Chosen) -> sa.ColumnElement[bool]:
    if isinstance(chosen, Filter):
        return IN_COLLECTION & photos.c.key.in_(matching_keys(chosen.condition))
    return IN_COLLECTION if chosen is None else IN_COLLECTION & photos.c.id.in_(chosen)
