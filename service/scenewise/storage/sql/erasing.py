"""A deleted collection is first hidden, which is instant. Its rows are then erased in short transactions.

Other writes go on in between, and no step needs much disk. If a process is killed, the next one resumes.
"""

import logging
from functools import partial
from time import monotonic, sleep

import sqlalchemy as sa

from scenewise.errors import DiskFull, ServiceError
from scenewise.storage.sql.collection_rows import IS_HIDDEN
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import collections, tables

logger = logging.getLogger(__name__)

_STEP_SECONDS, _FIRST_STEP, _LARGEST_STEP = 0.2, 8, 512
_OWNED = [
    table for table in tables.sorted_tables if any(to.references(collections) for to in table.foreign_keys)
]


def erase_hidden(database: Database) -> None:
    try:
        with database.reading() as connection:
            keys = connection.execute(sa.select(collections.c.key).where(IS_HIDDEN)).scalars().all()
        for key in keys:
            for table in _OWNED:
                _erase_rows(database, table, key)
            database.deleting(partial(_execute, database, key, collections.delete().filter_by(key=key)))
        if keys:
            database.return_space()
    except ServiceError as error:
        logger.warning("The next start will go on erasing any deleted collection. %s", error)


def _erase_rows(database: Database, table: sa.Table, collection: int) -> None:
    """The newest rows go first, since they lie at the file's end, which can then be cut off."""
    size, row_key, owned = _FIRST_STEP, list(table.primary_key)[-1], table.c.collection_key == collection
    while True:
        newest = sa.select(row_key).where(owned).order_by(row_key.desc()).limit(size).correlate(None)
        step, start = table.delete().where(owned, row_key.in_(newest)), monotonic()
        try:
            if database.deleting(partial(_execute, database, collection, step)) < size:
                return
        except DiskFull:
            if not (size := size // 4):
                raise
            continue
        took = monotonic() - start
        size = min(2 * size, _LARGEST_STEP, 1 + int(size * _STEP_SECONDS / max(took, 1e-3)))
        sleep(min(took / 2, 0.11))  # A writer that waits for SQLite tries again within 100 ms.


def _execute(database: Database, collection: int, statement: sa.Delete) -> int:
    with database.writing() as connection:
        connection.execute(collections.select().filter_by(key=collection).with_for_update()).close()
        return connection.execute(statement).rowcount
