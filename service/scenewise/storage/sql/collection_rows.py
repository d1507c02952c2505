"""Statements on the `collections` table. Each runs inside the caller's transaction."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from scenewise.domain.checks import check_name
from scenewise.domain.photos import Collection, SearchId
from scenewise.errors import ModelMismatch, NotFound
from scenewise.storage.sql.locks import lock_collection
from scenewise.storage.sql.schema import collections, photo_counts

Lock = Literal["shared", "alone"]


def total_of(column: sa.Column[int]) -> sa.ScalarSelect[int]:
    """Sum a column of `photo_counts`, for a statement on `collections`."""
    total = sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.BigInteger)
    return sa.select(total).where(photo_counts.c.collection_key == collections.c.key).scalar_subquery()


ROWS = sa.select(*collections.c["key", "name", "search_id", "generation"])
_FIND = ROWS.where(collections.c.name == sa.bindparam("name"))
# The row is locked too, because that is the only lock that version 0.1.0 and `erasing` take.
_FIND_UNDER = {
    None: _FIND,
    "shared": _FIND.with_for_update(read=True, key_share=True),
    "alone": _FIND.with_for_update(),
}
_CREATE = sa.text(
    "INSERT INTO collections (name, search_id, generation) VALUES (:name, :search_id, 0) "
    "ON CONFLICT (name) DO NOTHING"
)
_COUNT, REVISION = total_of(photo_counts.c.photos), total_of(photo_counts.c.revision)
_HIDDEN_PREFIX = ".deleted "
"""No user's name begins like this."""
IS_HIDDEN = collections.c.name.startswith(_HIDDEN_PREFIX)
_ALL = ROWS.where(~IS_HIDDEN).order_by(collections.c.name)
# A collection that is deleted and made again has another key, so no version ever returns.
_VERSION = sa.cast(collections.c.key, sa.Text) + "-" + sa.cast(REVISION, sa.Text)
_WITH_COUNTS = _ALL.with_only_columns(collections.c.name, collections.c.search_id, _COUNT, _VERSION)


class CollectionRow(NamedTuple):
    key: int
    name: str
    search_id: str
    generation: int


def find(
    connection: sa.Connection, name: str, search_id: str | None = None, *, lock: Lock | None = None
) -> CollectionRow:
    """Every writer locks the collection first, and holds the lock until its transaction ends."""
    if lock:
        lock_collection(connection, name, alone=lock == "alone")
    row = connection.execute(_FIND_UNDER[lock], {"name": name}).first()
    if row is None:
        raise NotFound(f"There is no collection named '{name}'. Adding a photo creates it.", "name")
    is_earlier = isinstance(search_id, SearchId) and row.search_id in search_id.earlier
    if search_id not in (None, row.search_id) and not is_earlier:
        raise ModelMismatch(
            f"The collection '{name}' holds vectors of the search model {row.search_id}, not {search_id}. "
            f"Use the weights that made it, or move it to these with: scenewise reindex {name}",
            "name",
        )
    return CollectionRow(*row)


def lock_or_create(connection: sa.Connection, name: str, search_id: str, lock: Lock) -> CollectionRow:
    while True:
        try:
            return find(connection, name, search_id, lock=lock)
        except NotFound:
            connection.execute(_CREATE, {"name": name, "search_id": search_id})


def find_all(connection: sa.Connection) -> list[CollectionRow]:
    return list(map(CollectionRow._make, connection.execute(_ALL)))


def choose(connection: sa.Connection, names: Sequence[str]) -> list[CollectionRow]:
    """Return the named collections, or all if none is named. An empty database is likely the wrong one."""
    named = [find(connection, check_name(name)) for name in dict.fromkeys(names)]
    if not (chosen := named or find_all(connection)):
        raise NotFound("The database holds no collection. Check --data-dir or --database-url.")
    return chosen


def list_with_counts(connection: sa.Connection) -> list[Collection]:
    return [Collection(*row) for row in connection.execute(_WITH_COUNTS)]


def with_count(connection: sa.Connection, row: CollectionRow) -> Collection:
    return Collection(*connection.execute(_WITH_COUNTS.where(collections.c.key == row.key)).one())


def hide(connection: sa.Connection, name: str) -> Collection:
    """The name is free again at once. `erasing` then deletes the rows."""
    deleted = with_count(connection, row := find(connection, name, lock="alone"))
    connection.execute(collections.update().filter_by(key=row.key).values(name=f"{_HIDDEN_PREFIX}{row.key}"))
    return deleted
