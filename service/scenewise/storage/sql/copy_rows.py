"""Statements on a collection's copy in a search server, and on the photos in which that copy is behind."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from scenewise.domain.photos import Photo
from scenewise.domain.queries import Floats
from scenewise.storage.sql.collection_rows import IS_HIDDEN, ROWS, CollectionRow
from scenewise.storage.sql.column_types import pack_vector, unpack_vector
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.key_sets import KeySet, as_one_text, is_one_of, read_keys
from scenewise.storage.sql.photo_rows import PHOTOS, PhotoRows, to_photo
from scenewise.storage.sql.postings import EVERY_KEY
from scenewise.storage.sql.schema import collections, photos, search_changes, search_copies, vectors

_SAMPLED_RUNS, _RUN_LENGTH = 32, 32
SAMPLE_SIZE = _SAMPLED_RUNS * _RUN_LENGTH
_OWN_COPY = sa.select(search_copies).where(search_copies.c.collection_key == sa.bindparam("collection"))
_CHANGES = sa.select(search_changes).where(search_changes.c.collection_key == sa.bindparam("collection"))
_VECTORS = sa.select(vectors.c.vector).where(vectors.c.collection_key == sa.bindparam("collection"))


class Copy(NamedTuple):
    collection_key: int
    name: str
    """Its name in the server. No name is used twice."""
    centre: bytes
    """The mean of a sample of the vectors. It is subtracted from each."""
    first_size: int
    """The number of photos when the copy was begun."""
    copied_key: int
    last_key: int
    """The photos after `copied_key`, up to this key, are older than the copy and are not yet in it."""
    turn: int
    """The number of the last turn of writing that any process has claimed."""
    finished_turn: int
    claimed_until: float

    def centre_vector(self) -> Floats:
        return unpack_vector(self.centre)

    def agrees_with(self, stored_turn: int) -> bool:
        """The server keeps the number of the last turn that wrote, which shows a loss or a restore."""
        return self.finished_turn <= stored_turn <= self.turn


class Batch(NamedTuple):
    """The work of one turn."""

    photos: list[tuple[int, Photo, Floats]]
    removed: list[int]
    """These keys are to leave the copy now."""
    settled: list[int]
    postponed: list[int]
    """These are the numbers of the changes that it settles, and of those whose photos have just gone."""
    copied_key: int


class Standing(NamedTuple):
    collection: CollectionRow
    copy: Copy | None
    has_work: bool


def read_standings(connection: sa.Connection, now: float) -> tuple[list[Standing], list[Copy]]:
    """Return how each collection stands, and the copies of collections that have been deleted."""
    copies = {row.collection_key: Copy(*row) for row in connection.execute(sa.select(search_copies))}
    has_photos = sa.exists().where(photos.c.collection_key == collections.c.key)
    is_due = sa.exists().where(
        search_changes.c.collection_key == collections.c.key, search_changes.c.due <= now
    )
    standings = []
    for *row, is_filled, has_changes in connection.execute(
        ROWS.add_columns(has_photos, is_due).where(~IS_HIDDEN)
    ):
        copy = copies.pop((collection := CollectionRow(*row)).key, None)
        has_work = has_changes or copy.copied_key < copy.last_key if copy else is_filled
        standings.append(Standing(collection, copy, has_work))
    return standings, list(copies.values())


def read_copy(rows: PhotoRows) -> Copy | None:
    row = rows.execute(_OWN_COPY).first()
    return Copy(*row) if row else None


def begin_copy(rows: PhotoRows) -> None:
    """The transaction must have the collection alone, so that the triggers note every later write."""
    ends = (EVERY_KEY.with_only_columns(end(photos.c.key)) for end in (sa.func.min, sa.func.max))
    first, last = (rows.execute(end).scalar_one() for end in ends)
    if first is None or read_copy(rows):
        return
    sample = [
        unpack_vector(stored)
        for start in np.linspace(first, last, _SAMPLED_RUNS, dtype=np.int64).tolist()
        for stored in rows.execute(
            _VECTORS.where(vectors.c.key >= start).order_by(vectors.c.key).limit(_RUN_LENGTH)
        ).scalars()
    ]
    key, centre = rows.collection.key, pack_vector(np.mean(sample, 0))
    copy = Copy(key, f"scenewise_{key}_{secrets.token_hex(6)}", centre, count_photos(rows), 0, last, 0, 0, 0)
    rows.connection.execute(search_copies.insert(), copy._asdict())


def forget_copy(connection: sa.Connection, copy: Copy) -> None:
    if connection.execute(search_copies.delete().filter_by(name=copy.name)).rowcount:
        connection.execute(search_changes.delete().filter_by(collection_key=copy.collection_key))


def keys_behind(rows: PhotoRows, copy: Copy | None, limit: int) -> KeySet | None:
    """Return the photos that the copy may lack or have outdated, or None if there are more than `limit`."""
    if not copy:
        return read_keys(rows, as_one_text(EVERY_KEY)) if count_photos(rows) <= limit else None
    changed = _CHANGES.with_only_columns(search_changes.c.key).where(search_changes.c.due == 0)
    behind = sa.union_all(changed, _uncopied(copy)).limit(limit + 1)
    keys = rows.execute(behind).scalars().all()
    return KeySet.of(keys) if len(keys) <= limit else None


def claim_turn(connection: sa.Connection, copy: Copy, until: float) -> Copy | None:
    """Return the copy with its new turn, unless another process has claimed or finished one meanwhile."""
    claimed = copy._replace(turn=copy.turn + 1, claimed_until=until)
    is_unchanged = search_copies.c.finished_turn == copy.finished_turn
    return (
        claimed if _change(connection, copy, is_unchanged, turn=claimed.turn, claimed_until=until) else None
    )


def give_up_turn(connection: sa.Connection, copy: Copy) -> None:
    _change(connection, copy, claimed_until=0)


def read_batch(rows: PhotoRows, copy: Copy, now: float, size: int) -> Batch:
    due = _CHANGES.where(search_changes.c.due <= now).order_by(search_changes.c.due, search_changes.c.number)
    changes = rows.execute(due.limit(size)).all()
    older = rows.execute(_uncopied(copy).order_by(photos.c.key).limit(size)).scalars().all()
    wanted = PHOTOS.add_columns(vectors.c.vector).join(vectors)
    found = rows.execute(wanted.where(is_one_of(photos.c.key, [*older, *(one.key for one in changes)]))).all()
    present = {row.key for row in found}
    return Batch(
        [(row.key, to_photo(row), unpack_vector(row.vector)) for row in found],
        removed=[one.key for one in changes if one.due],
        settled=[one.number for one in changes if one.due or one.key in present],
        postponed=[one.number for one in changes if not (one.due or one.key in present)],
        copied_key=older[-1] if len(older) == size else copy.last_key,
    )


def finish_turn(rows: PhotoRows, copy: Copy, batch: Batch, removal_time: float) -> None:
    """If the turn was lost, its write may have overwritten a later one, so its photos are noted again."""
    execute, number = rows.connection.execute, search_changes.c.number
    if _change(rows.connection, copy, finished_turn=copy.turn, copied_key=batch.copied_key, claimed_until=0):
        execute(search_changes.delete().where(is_one_of(number, batch.settled)))
        execute(search_changes.update().where(is_one_of(number, batch.postponed)).values(due=removal_time))
    elif read_copy(rows):
        _note_changes(rows, [key for key, *_ in batch.photos])


def _note_changes(rows: PhotoRows, keys: Sequence[int]) -> None:
    if notes := [{"collection_key": rows.collection.key, "key": key} for key in keys]:
        rows.connection.execute(search_changes.insert(), notes)


def _uncopied(copy: Copy) -> sa.Select:
    return EVERY_KEY.where(photos.c.key > copy.copied_key, photos.c.key <= copy.last_key)


def _change(
    connection: sa.Connection, copy: Copy, *conditions: sa.ColumnElement[bool], **values: float
) -> bool:
    """Change the copy's row, unless a later turn has been claimed."""
    unclaimed = search_copies.update().filter_by(name=copy.name, turn=copy.turn).where(*conditions)
    return bool(connection.execute(unclaimed.values(values)).rowcount)
