"""The copies in Milvus are brought up to date with the database, in turns that any process may take.

A turn writes to Milvus before it clears its changes in the database, so a crash between the two only means
that the work is repeated.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scenewise.errors import ServiceError, Unavailable
from scenewise.storage.search.milvus.entries import entry_of
from scenewise.storage.search.milvus.server import Milvus
from scenewise.storage.sql import copy_rows
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.copy_rows import SAMPLE_SIZE, Copy, Standing
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import PhotoRows, open_photos

logger = logging.getLogger(__name__)

_BATCH_SIZE = 500
_TURN_SECONDS, _WRITING_SECONDS = 40, 20
"""A turn is claimed for this long, and writes only while it has that long left."""
_REMOVAL_SECONDS = 30
"""A search that began before a photo was replaced sees only the old one, which therefore stays this long."""
_SECONDS_BETWEEN_ROUNDS, _SECONDS_BETWEEN_CHECKS = 0.5, 30


class Copier:
    def __init__(self, database: Database, milvus: Milvus) -> None:
        self._database, self._milvus = database, milvus
        self._next_check = 0.0
        self._thread = threading.Thread(target=self._run, name="copier", daemon=True)
        self._starting, self._stopping = threading.Lock(), threading.Event()

    def start(self) -> None:
        """Go on copying in the background. A second call does nothing."""
        if self._starting.acquire(blocking=False):
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def check_soon(self) -> None:
        self._next_check = 0

    def run_round(self) -> bool:
        """Take a turn for each collection that needs one, and tell whether there may be more to do now."""
        standings, orphans = self._standings()
        for copy in orphans:
            self._discard(copy)
        if is_checking := time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        has_more, failure = False, None
        for standing in standings:
            try:
                has_more |= self._advance(standing, is_checking) >= _BATCH_SIZE
            except ServiceError as error:  # The other collections need not wait for this one.
                failure = error
        if failure and not has_more:
            raise failure
        return has_more

    def rebuild(self, collection: CollectionRow) -> Iterator[int]:
        """Make a new copy, and yield each turn's number of photos. Servers may take some of the turns."""
        if (standing := self._standing(collection)) and standing.copy:
            self._discard(standing.copy)
        while (standing := self._standing(collection)) and standing.has_work:
            copy = standing.copy
            if copy and copy.copied_key == copy.last_key:
                return
            yield (done := self._advance(standing))
            if not done:
                time.sleep(_SECONDS_BETWEEN_ROUNDS)

    def abandon(self, collection: CollectionRow) -> None:
        """The database forgets the copy first, because Milvus may be gone for good."""
        if (standing := self._standing(collection)) and standing.copy:
            with self._database.writing() as connection:
                copy_rows.forget_copy(connection, standing.copy)
            try:
                self._milvus.drop(standing.copy.name)
            except Unavailable:
                logger.warning("If this Milvus returns, drop its collection %s.", standing.copy.name)

    def _standing(self, collection: CollectionRow) -> Standing | None:
        return next((one for one in self._standings()[0] if one.collection.key == collection.key), None)

    def _standings(self) -> tuple[list[Standing], list[Copy]]:
        with self._database.reading() as connection:
            return copy_rows.read_standings(connection, time.time())

    def _advance(self, standing: Standing, is_checking: bool = False) -> int:
        """Take the collection's next turn, if it needs one, and return the number of photos dealt with."""
        collection, copy, has_work = standing
        copy = copy or (self._begin(collection) if has_work else None)
        if not copy or not (has_work or is_checking) or copy.claimed_until > time.time():
            return 0
        # If the copy only seems wrong because another process has written to it, the claim fails.
        is_intact = copy.agrees_with(self._milvus.stored_turn(copy.name))
        if is_intact and not has_work:
            return 0
        with self._claiming(copy) as claimed:
            if not claimed:
                return 0
            if not is_intact:
                logger.warning(
                    "Milvus's copy of '%s' is lost or outdated, and is made again.", collection.name
                )
            elif (done := self._take_turn(collection, claimed)) is not None:
                return done
            self._discard(claimed)
        return self._advance(Standing(collection, None, has_work=True))

    def _discard(self, copy: Copy) -> None:
        self._milvus.drop(copy.name)
        with self._database.writing() as connection:
            copy_rows.forget_copy(connection, copy)

    def _begin(self, collection: CollectionRow) -> Copy | None:
        with open_photos(self._database, collection.name, writing=True) as rows:
            if rows.collection.key != collection.key:
                return None
            copy_rows.begin_copy(rows)
            return copy_rows.read_copy(rows)

    @contextmanager
    def _claiming(self, copy: Copy) -> Iterator[Copy | None]:
        with self._database.writing() as connection:
            claimed = copy_rows.claim_turn(connection, copy, time.time() + _TURN_SECONDS)
        try:
            yield claimed
        except BaseException:
            if claimed:
                with suppress(ServiceError), self._database.writing() as connection:
                    copy_rows.give_up_turn(connection, claimed)
            raise

    def _take_turn(self, collection: CollectionRow, copy: Copy) -> int | None:
        """Return None if the copy no longer suits the collection's vectors."""
        centre = copy.centre_vector()
        if not copy.finished_turn:
            self._milvus.create(copy.name, len(centre))
        with self._database.reading() as connection:
            rows = PhotoRows(connection, collection)
            if (
                copy.first_size < SAMPLE_SIZE <= count_photos(rows)
            ):  # The first few photos gave a poor centre.
                return None
            batch = copy_rows.read_batch(rows, copy, time.time(), _BATCH_SIZE)
        if any(len(vector) != len(centre) for *_, vector in batch.photos):
            return None
        # The centre shifts every score alike, and without it a graph leads each text to the same few photos.
        entries = [entry_of(key, photo, vector - centre) for key, photo, vector in batch.photos]
        if time.time() > copy.claimed_until - _WRITING_SECONDS:
            return 0
        self._milvus.write(copy.name, copy.turn, len(centre), entries, batch.removed)
        with self._database.writing() as connection:
            copy_rows.finish_turn(
                PhotoRows(connection, collection), copy, batch, time.time() + _REMOVAL_SECONDS
            )
        return len(batch.photos) + len(batch.removed) + len(batch.postponed)

    def _run(self) -> None:
        """One more round follows the stop, so that a command leaves little for others to copy."""
        while True:
            is_last, has_more = self._stopping.is_set(), False
            try:
                has_more = self.run_round()
            except ServiceError:
                pass  # The database and Milvus log their own failures.
            except Exception:
                logger.exception("Copying to Milvus failed")
                self._stopping.wait(_SECONDS_BETWEEN_CHECKS)
            if is_last:
                return
            self._stopping.wait(0 if has_more else _SECONDS_BETWEEN_ROUNDS)
