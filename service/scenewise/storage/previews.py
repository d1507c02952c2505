"""The life of the objects in the previews' bucket: each is uploaded before its row commits, and erased after.

No call to the bucket is made while a transaction writes.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from scenewise.domain.photos import NewPhoto
from scenewise.errors import BucketUnavailable, ServiceError
from scenewise.storage.bucket import MAX_DELETIONS
from scenewise.storage.sql import object_rows
from scenewise.storage.sql.database import Database

logger = logging.getLogger(__name__)

_RESERVED_AT_ONCE = 256
"""Names are reserved ahead, so that an add needs no commit but its own."""
_FRESH_SECONDS, _RESERVED_SECONDS = 600, 3600
"""A name is handed out for the first of these, and its row must commit within the second."""
_REST_SECONDS, _IDLE_SECONDS = 1, 60
_HELD_SECONDS = 120
_MOVED_AT_ONCE = 100


class ExportHold:
    """An export reads an old snapshot, so the objects of photos that are deleted meanwhile must wait."""

    def __init__(self, database: Database) -> None:
        self._database, self._until = database, 0.0

    def renew(self) -> None:
        if self._database.objects.url and time.time() > self._until - _HELD_SECONDS / 2:
            self._until = time.time() + _HELD_SECONDS
            # A database that cannot be written to can still be rescued.
            with suppress(ServiceError), self._database.writing() as connection:
                object_rows.hold(connection, self._until)


class Previews:
    """Without --preview-url this does nothing. With it, a thread erases objects until the database closes."""

    def __init__(self, database: Database) -> None:
        self._database, self._objects = database, database.objects
        self._reserved: list[str] = []
        self._fresh_until, self._lock = 0.0, threading.Lock()
        self._closing = threading.Event()
        if self._objects.url:
            self._eraser = threading.Thread(target=self._keep_erasing, name="preview-eraser", daemon=True)
            self._eraser.start()
            database.before_closing(self._close)

    def check(self) -> None:
        """A server calls this as it starts. It can search without the bucket, so an outage is only logged."""
        if self._objects.url:
            try:
                self._objects.save_all({(name := f"check-{secrets.token_hex(8)}"): b"check"})
                self._objects.load(name)
                self._objects.erase([name])
            except BucketUnavailable as error:
                logger.warning("%s", error)

    @contextmanager
    def uploaded(self, additions: Sequence[NewPhoto]) -> Iterator[Sequence[NewPhoto]]:
        """Yield the photos with the names of their objects. What the block does not store is erased."""
        if not self._objects.url:
            yield additions
            return
        contents = [data for new in additions for data in (new.preview, new.unread_file) if data]
        with self._saved(contents) as saved:
            names = iter(saved)
            yield [
                replace(
                    new,
                    preview_name=next(names) if new.preview else None,
                    unread_name=next(names) if new.unread_file else None,
                )
                for new in additions
            ]

    def move_to_bucket(self) -> Iterator[int]:
        """Move what the database holds, and yield the number of rows that each step has moved."""
        for content in object_rows.CONTENTS:
            last_key = 0
            while found := self._read(object_rows.inline_after, content, last_key, _MOVED_AT_ONCE):
                with self._saved(list(found.values())) as names:
                    moved = self._write(object_rows.move_out, content, dict(zip(found, names, strict=True)))
                last_key = max(found)
                yield moved
        self._database.return_space()

    def erase_loose(self) -> None:
        while names := self._read(object_rows.overdue, MAX_DELETIONS):
            self._write(object_rows.condemn, names)
        while names := self._read(object_rows.condemned, MAX_DELETIONS):
            self._objects.erase(names)
            self._write(object_rows.forget, names)

    @contextmanager
    def _saved(self, contents: Sequence[bytes]) -> Iterator[list[str]]:
        """An upload that fails may still arrive, so its name stays reserved until it is due."""
        names = self._take_names(len(contents))
        self._objects.save_all(dict(zip(names, contents, strict=True)))
        try:
            yield names
        finally:
            with suppress(ServiceError):  # They are then erased when they are due.
                if unclaimed := self._read(object_rows.loose_among, names):
                    self._write(object_rows.condemn, unclaimed)

    def _take_names(self, count: int) -> list[str]:
        with self._lock:
            if len(self._reserved) < count or time.time() > self._fresh_until:
                self._release_names()
                names = [secrets.token_hex(16) for _ in range(count + _RESERVED_AT_ONCE)]
                with self._database.writing() as connection:
                    url, due = str(self._objects.url), time.time() + _RESERVED_SECONDS
                    object_rows.reserve(connection, url, names, due)
                self._reserved, self._fresh_until = names, time.time() + _FRESH_SECONDS
            return [self._reserved.pop() for _ in range(count)]

    def _release_names(self) -> None:
        unused, self._reserved = self._reserved, []
        if unused:
            self._write(object_rows.forget, unused)

    def _keep_erasing(self) -> None:
        """Any write may have freed an object, and so may another process that has since been killed."""
        is_failing = False
        while True:
            self._database.written.clear()
            is_last = self._closing.is_set()
            try:
                self.erase_loose()
                is_failing = False
            except Exception as error:
                if not is_failing:
                    trace = None if isinstance(error, ServiceError) else error
                    logger.warning("Deleted previews will be erased later. %s", error, exc_info=trace)
                is_failing = True
            if is_last:
                return
            if not self._closing.wait(_REST_SECONDS):
                self._database.written.wait(_IDLE_SECONDS)

    def _close(self) -> None:
        with self._lock, suppress(ServiceError):
            self._release_names()
        self._closing.set()
        self._database.written.set()
        self._eraser.join()

    def _read(self, statement: Callable[..., Any], *arguments: object) -> Any:
        with self._database.reading() as connection:
            return statement(connection, *arguments)

    def _write(self, statement: Callable[..., Any], *arguments: object) -> Any:
        """These writes all free space, so they may use a full disk's reserve."""

        def write() -> Any:
            with self._database.writing() as connection:
                return statement(connection, *arguments)

        return self._database.deleting(write)
