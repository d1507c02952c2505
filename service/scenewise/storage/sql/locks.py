"""The locks by which PostgreSQL's writers work side by side. SQLite has one writer, and needs none of them.

They are advisory locks, which last until their transaction ends. The triggers that keep the counts take
others, on a collection's key and a slot from 0 up.
"""

import zlib

import sqlalchemy as sa

from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import photos

_COLLECTION, _CONTENT = -1, -2
_ALONE = sa.text("SELECT pg_advisory_xact_lock(CAST(:hash AS integer), CAST(:kind AS integer))")
_SHARED = sa.text("SELECT pg_advisory_xact_lock_shared(CAST(:hash AS integer), CAST(:kind AS integer))")

# Before it draws keys, a writer announces a number below them all, as the low 48 bits of a lock's name.
_ANNOUNCED = 0x7363 << 48
_DRAW_KEYS = sa.text(
    "SELECT nextval('photos_key_seq') FROM "
    f"(SELECT pg_advisory_xact_lock_shared({_ANNOUNCED} + last_value - 1) FROM photos_key_seq) AS announced, "
    "generate_series(1, CAST(:count AS integer))"
)
_LOWEST_ANNOUNCED = sa.text(
    f"SELECT min((CAST(classid AS bigint) << 32) + CAST(objid AS bigint) - {_ANNOUNCED}) FROM pg_locks "
    f"WHERE locktype = 'advisory' AND objsubid = 1 AND CAST(classid AS bigint) >> 16 = {_ANNOUNCED >> 48} "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
_LAST_KEY = sa.select(sa.func.max(photos.c.key)).where(photos.c.collection_key == sa.bindparam("collection"))
_LAST_KEY_IN_SQLITE = sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'photos'")


class NotAlone(Exception):
    """The change must be made again, with no other writer in its collection."""


def lock_collection(connection: sa.Connection, name: str, *, alone: bool) -> None:
    """These locks are granted in turn. A lock on the collection's row would let sharers pass for ever."""
    _lock(connection, _ALONE if alone else _SHARED, _COLLECTION, name)


def lock_content(connection: sa.Connection, content_hash: str) -> None:
    _lock(connection, _ALONE, _CONTENT, content_hash)


def draw_keys(connection: sa.Connection, count: int) -> list[int]:
    """Return keys for new photos, in rising order."""
    if connection.dialect.name == "postgresql":
        return sorted(connection.execute(_DRAW_KEYS, {"count": count}).scalars())
    last = connection.execute(_LAST_KEY_IN_SQLITE).scalar() or 0
    return list(range(last + 1, last + 1 + count))


def settled_key(database: Database, seen: int) -> int:
    """Return a key up to which a collection will gain no photo, given a key that has been `seen` in it.

    Writers commit in any order, so a photo may appear below the last key. A transaction that begins after
    this call sees every photo up to the returned key.
    """
    if not database.has_many_writers:
        return seen
    with database.reading() as connection:
        announced = connection.execute(_LOWEST_ANNOUNCED).scalar()
    return seen if announced is None else min(seen, announced)


def last_settled_key(database: Database, collection_key: int) -> int:
    with database.reading() as connection:
        last = connection.execute(_LAST_KEY, {"collection": collection_key}).scalar()
    return settled_key(database, last or 0)


def _lock(connection: sa.Connection, statement: sa.TextClause, kind: int, name: str) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(statement, {"hash": zlib.crc32(name.encode()) - 2**31, "kind": kind}).close()
