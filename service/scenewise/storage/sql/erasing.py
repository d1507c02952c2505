"""A deleted collection is first hidden, which is instant. Its rows are then erased in short transactions.

Other writes go on in between, and no step needs much disk. If a process is killed, the next one resumes.
"""

import logging
from collections.abc import Callable
from functools import partial
from time import monotonic, sleep
from typing import TypeVar

import sqlalchemy as sa

from scenewise.errors import DiskFull, ServiceError
from scenewise.storage.sql.collection_rows import IS_HIDDEN
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import collections, tables

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_STEP_SECONDS, _FIRST_STEP, LARGEST_STEP = 0.2, 8, 512
_OWNED = [
    table for table in tables.sorted_tables if any(to.references(collections) for to in table.foreign_keys)
]


class Pacer:
    """A Pacer sizes the steps of a long deletion, and rests between them."""

    def __init__(self, database: Database) -> None:
        self._database, self._next_size, self._rest = database, _FIRST_STEP, 0.0
        self.last_size = 0

    def run(self, step: Callable[[int], Result]) -> Result:
        """Call `step` with the number of rows that its one transaction may delete."""
        sleep(self._rest)
        size = self._next_size
        while True:
            start = monotonic()
            try:
                result = self._database.deleting(partial(step, size))
                break
            except DiskFull:
                if not (size := size // 4):
                    raise
        took, self.last_size = monotonic() - start, size
        self._next_size = min(2 * size, LARGEST_STEP, 1 + int(size * _STEP_SECONDS / max(took, 1e-3)))
        self._rest = min(took / 2, 0.11)  # A writer that waits for SQLite tries again within 100 ms.
        return result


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
    pacer, row_key, owned = Pacer(database), list(table.primary_key)[-1], table.c.collection_key == collection

    def erase(count: int) -> bool:
        newest = sa.select(row_key).where(owned).order_by(row_key.desc()).limit(count).correlate(None)
        return _execute(database, collection, table.delete().where(owned, row_key.in_(newest))) == count

    while pacer.run(erase):
        pass


def _execute(database: Database, collection: int, statement: sa.Delete) -> int:
    with database.writing() as connection:
        connection.execute(collections.select().filter_by(key=collection).with_for_update()).close()
        return connection.execute(statement).rowcount
