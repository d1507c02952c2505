"""The durable queue of slow work on stored photos.

Nothing is ever enqueued. Each kind of work has a condition on a photo's rows that holds until its result is
saved, so pending work survives any kill. The table `attempts` only says which photos to leave alone for a
while: those that some process is working on, and those that have failed.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Generic, NamedTuple, TypeVar

import sqlalchemy as sa

from scenewise.domain.photos import Photo
from scenewise.domain.work import Task
from scenewise.errors import InvalidRequest
from scenewise.storage.sql.collection_rows import IS_HIDDEN, REVISION, ROWS, CollectionRow
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.locks import settled_key
from scenewise.storage.sql.object_rows import PREVIEW, preview_in
from scenewise.storage.sql.photo_rows import (
    IN_COLLECTION,
    PHOTOS,
    PhotoRows,
    open_photos,
    to_photo,
    write_photos,
)
from scenewise.storage.sql.schema import attempts, collections, photos, previews

Result = TypeVar("Result")
Returned = TypeVar("Returned")

LEASE_SECONDS = 30
"""A claim that is not extended lapses after this long, as when its process was killed."""
_LATER_WAITS = (300, 3600, 86400, 7 * 86400)
"""These follow a photo's third and later tries. A try counts from its start, in case it kills the process."""
_LAST_TRY = 2 + len(_LATER_WAITS)
_KILLED = "The process ended twice while it worked on this photo."
_PAUSE_PER_SECOND = 20
"""While much is pending, counting it rests this many times as long as it took."""

_LAST_KEY = sa.select(sa.func.max(photos.c.key)).where(photos.c.collection_key == collections.c.key)
_HEADS = ROWS.add_columns(_LAST_KEY.scalar_subquery(), REVISION).where(~IS_HIDDEN)


class Head(NamedTuple):
    """This changes whenever a collection's photos do, or it moves to another search model."""

    collection: CollectionRow
    last_key: int
    revision: int


def read_heads(database: Database) -> list[Head]:
    with database.reading() as connection:
        return [Head(CollectionRow(*row[:-2]), row[-2] or 0, row[-1]) for row in connection.execute(_HEADS)]


class WorkQueue(ABC, Generic[Result]):
    """One kind of work on one collection. It is for one thread, but any number of processes may have one."""

    def __init__(self, database: Database, collection: str, version: str) -> None:
        """`version` names the kind of work and its model. Processes that agree on it share the work."""
        self.database, self.collection, self._version = database, collection, version
        self.done = self.remaining = self.failed = self._retried = 0
        self.paused: str | None = None
        self.next_due = math.inf
        self._is_unfinished = False
        self._is_attempt = sa.and_(attempts.c.work == version, attempts.c.key == photos.c.key)
        self._head: Head | None = None
        self._next_count = 0.0
        self._floor = 0  # Each pending photo up to this key has an attempt, so no search need start lower.
        self._settled = 0  # The floor stays below any photo that is still to be committed.

    @abstractmethod
    def pending(self, rows: PhotoRows) -> sa.ColumnElement[bool]:
        """Return the condition on `photos` under which a photo needs this work."""

    @abstractmethod
    def save(self, rows: PhotoRows, key: int, photo: Photo, result: Result) -> None:
        """Store a result, so that the photo is no longer pending. `photo` has any edit made meanwhile."""

    def is_unfinished(self, rows: PhotoRows) -> bool:
        """Tell whether the collection as a whole needs `finish`, once its photos are done."""
        return False

    def finish(self) -> Iterator[None]:
        """Yield after each short transaction. Set `paused` if it is too early to finish."""
        yield from ()

    @property
    def can_finish(self) -> bool:
        return self._is_unfinished and not (self.remaining or self._retried)

    @property
    def is_done(self) -> bool:
        return not (self.remaining or self.failed or self._is_unfinished)

    def rescan(self) -> None:
        """Call this if a photo has become pending by any other way than being added."""
        self._head = None

    def look(self, head: Head) -> None:
        """Bring the counts up to date. This reads nothing if nothing can have changed."""
        if self._head is None or head.collection != self._head.collection:
            self._floor = 0
        elif self.remaining:
            if time.monotonic() < self._next_count:
                return
        elif head == self._head and self.next_due == math.inf and not self._is_unfinished:
            return
        start = time.monotonic()
        self._count(head)
        self._head, self._next_count = head, start + _PAUSE_PER_SECOND * (time.monotonic() - start)

    def claim(self, limit: int) -> list[Task]:
        """A photo that was tried before comes alone, so that it cannot bring others down with it."""
        while True:  # Another process may take the same photos first.
            with self.open() as rows:  # The search may be long, so it holds no lock.
                keys = sa.select(photos.c.key).where(self.pending(rows))
                due = sa.select(attempts.c.key).where(self._own_attempts(), attempts.c.due <= time.time())
                retried = rows.execute(keys.where(photos.c.key.in_(due)).limit(1)).scalars().all()
                fresh = keys.where(self._is_fresh()).order_by(photos.c.key).limit(limit)
                wanted = retried or rows.execute(fresh).scalars().all()
            if not wanted:
                self._next_count = 0
                return []
            tasks = self._take(wanted)
            if not retried:
                self._floor = min(wanted[-1], self._settled)
            if tasks:
                return tasks

    def extend(self, tasks: Sequence[Task]) -> None:
        due = time.time() + LEASE_SECONDS
        held = self._attempts_on([task.key for task in tasks])
        extended = attempts.update().where(held, attempts.c.due < due).values(due=due)
        self._write_on([task.key for task in tasks], lambda rows: rows.execute(extended))

    def settle(self, outcomes: Mapping[int, Result | Exception]) -> None:
        """Store each key's result or failure. Photos that were deleted or replaced meanwhile are skipped."""

        def store(rows: PhotoRows) -> tuple[int, int]:
            done = failed = 0
            held = self._attempts_on(list(outcomes))
            tries = {row.key: row.tries for row in rows.execute(attempts.select().where(held))}
            rows.execute(attempts.delete().where(held))
            for row in rows.execute(PHOTOS.where(photos.c.key.in_(outcomes), self.pending(rows))).all():
                if isinstance(outcome := outcomes[row.key], Exception):
                    # A picture that cannot be decoded will not get better.
                    count = _LAST_TRY if isinstance(outcome, InvalidRequest) else tries.get(row.key, 1)
                    self._record(rows, row.key, count, repr(outcome))
                    failed += 1
                else:
                    self.save(rows, row.key, to_photo(row), outcome)
                    done += 1
            return done, failed

        done, failed = self._write_on(list(outcomes), store)
        self.done += done
        self.remaining = max(self.remaining - done, 0)
        if failed:
            self._next_count = 0

    def forget_failures(self) -> None:
        with self.open(writing=True) as rows:
            rows.execute(attempts.delete().where(self._own_attempts(), attempts.c.error.is_not(None)))
        self.rescan()

    def open(self, *, writing: bool = False) -> AbstractContextManager[PhotoRows]:
        return open_photos(self.database, self.collection, writing=writing)

    def is_given_up(self) -> sa.ColumnElement[bool]:
        """Such a photo is still tried once a week, but `finish` does not wait for it."""
        return sa.exists().where(self._is_attempt, attempts.c.tries >= _LAST_TRY)

    def _write_on(self, keys: Sequence[int], change: Callable[[PhotoRows], Returned]) -> Returned:
        """Change these photos or their attempts, beside the writers of other photos."""

        def holding(rows: PhotoRows) -> Returned:
            rows.hold(keys)
            return change(rows)

        return write_photos(self.database, self.collection, holding)

    def _take(self, keys: Sequence[int]) -> list[Task]:
        def take(rows: PhotoRows) -> Sequence[sa.Row]:
            tried = PHOTOS.add_columns(*PREVIEW, attempts.c.tries, attempts.c.error).join(previews)
            tried = tried.outerjoin(attempts, self._is_attempt).where(photos.c.key.in_(keys))
            is_free = sa.func.coalesce(attempts.c.due, 0) <= time.time()
            found = rows.execute(tried.where(is_free, self.pending(rows))).all()
            for row in found:
                tries = (row.tries or 0) + 1
                self._record(rows, row.key, tries, row.error or (_KILLED if tries > 2 else None))
            return found

        found = self._write_on(keys, take)
        return [Task(row.key, to_photo(row), preview_in(row)) for row in found]

    def _count(self, head: Head) -> None:
        self._settled = settled_key(self.database, head.last_key)
        with self.open() as rows:
            pending, count = self.pending(rows), sa.func.count
            untried = sa.select(count(), sa.func.min(photos.c.key)).where(self._is_fresh(), pending)
            fresh, first = rows.execute(untried).one()
            has_failed = attempts.c.error.is_not(None)
            counts = count(), count().filter(has_failed), count().filter(attempts.c.tries >= _LAST_TRY)
            is_pending = sa.exists().where(photos.c.key == attempts.c.key, pending)
            tally = sa.select(*counts, sa.func.min(attempts.c.due)).where(self._own_attempts(), is_pending)
            tried, self.failed, given_up, due = rows.execute(tally).one()
            self._is_unfinished = self.is_unfinished(rows)
        self.remaining, self._retried = fresh + tried - self.failed, tried - given_up
        self.next_due = due or math.inf
        self._floor = min(first - 1, self._settled) if fresh else self._settled
        if not self.can_finish:
            self.paused = None

    def _is_fresh(self) -> sa.ColumnElement[bool]:
        return sa.and_(IN_COLLECTION, photos.c.key > self._floor, ~sa.exists().where(self._is_attempt))

    def _own_attempts(self) -> sa.ColumnElement[bool]:
        return sa.and_(
            attempts.c.collection_key == sa.bindparam("collection"), attempts.c.work == self._version
        )

    def _attempts_on(self, keys: Sequence[int]) -> sa.ColumnElement[bool]:
        return sa.and_(attempts.c.work == self._version, attempts.c.key.in_(keys))

    def _record(self, rows: PhotoRows, key: int, tries: int, error: str | None) -> None:
        wait = (LEASE_SECONDS, LEASE_SECONDS, *_LATER_WAITS)[min(tries, _LAST_TRY) - 1]
        attempt = {"collection_key": rows.collection.key, "key": key, "work": self._version}
        rows.connection.execute(attempts.delete().filter_by(**attempt))
        attempt |= {"tries": tries, "due": time.time() + wait, "error": error}
        rows.connection.execute(attempts.insert(), attempt)
