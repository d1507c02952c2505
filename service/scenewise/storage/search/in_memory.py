"""Search with one index for each collection, held in this process and kept up with the database."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from scenewise.domain.queries import Found, Query
from scenewise.errors import DatabaseDamaged, NotFound, Unavailable
from scenewise.storage.search.ranking import rank
from scenewise.storage.search.vector_index import Mark, VectorIndex
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.locks import last_settled_key, settled_key
from scenewise.storage.sql.photo_rows import PhotoRows, open_photos
from scenewise.storage.sql.snapshot import Snapshot

_SAMPLE_SIZE = 2048
_MAX_BEHIND = 64


class InMemorySearch:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexes: dict[str, _CollectionIndex] = {}
        self._is_serving = False

    def load(self) -> None:
        """Build every collection's index now, which spares its first search the wait."""
        self._is_serving = True
        with suppress(Unavailable, DatabaseDamaged):
            with self._database.reading() as connection:
                collections = collection_rows.find_all(connection)
            for collection in collections:
                self._index_of(collection).get()

    def search(self, collection: str, search_id: str, query: Query) -> Found:
        # The index is taken before the snapshot, and only the snapshot can say whether it is the right one.
        held = self._indexes.get(collection)
        while True:
            index = held.get() if held else None
            catch_up = held.prepare(index) if held and index else None
            try:
                with open_photos(self._database, collection, search_id) as rows:
                    snapshot = Snapshot(rows)
                    if index and catch_up and catch_up(snapshot):
                        scan = index.scan(query.judged, partial(snapshot.exact_scores, query.judged))
                        return rank(snapshot, query, scan, len(index))
                    if snapshot.dimensions() is None:
                        return Found([])
            except NotFound:
                self.after_delete(collection)
                raise
            held = self._index_of(snapshot.collection)

    def after_add(self, collection: CollectionRow, count: int) -> None:
        """A process that only writes, such as an import, builds no index."""
        if self._is_serving or collection.name in self._indexes:
            self._index_of(collection).after_add(count)

    def after_delete(self, collection: str) -> None:
        self._indexes.pop(collection, None)

    def close(self) -> None:
        self._indexes.clear()

    def _index_of(self, collection: CollectionRow) -> "_CollectionIndex":
        fresh = _CollectionIndex(self._database, collection)
        held = self._indexes.setdefault(collection.name, fresh)
        if held.collection != collection:
            held = self._indexes[collection.name] = fresh
        return held


class _CollectionIndex:
    """Builds and updates one collection's index. A change of search model needs a new instance."""

    def __init__(self, database: Database, collection: CollectionRow) -> None:
        self._database, self.collection = database, collection
        self._index: VectorIndex | None = None
        self._built_size = self._behind = 0
        self._building = threading.Lock()

    def get(self) -> VectorIndex | None:
        """Return the index, which is built on first use, or None if the collection is empty.

        Call this before the searching transaction begins. Up to its mark, the index then holds every
        photo that the transaction can see, even if it is rebuilt meanwhile.
        """
        if self._index is None:
            with self._building:
                if self._index is None:
                    self._build()
        return self._index

    def after_add(self, count: int) -> None:
        """Read the new rows after every few adds, so that a search has few left to read."""
        self._behind += count
        if self._behind < min(_MAX_BEHIND, self._built_size):
            return
        self._behind = 0
        with suppress(Unavailable, DatabaseDamaged):  # The next search will read the rows.
            if (index := self.get()) is None:
                return
            catch_up = self.prepare(index)
            with self._snapshot() as snapshot:
                if snapshot.is_current():
                    catch_up(snapshot)

    def prepare(self, index: VectorIndex) -> Callable[[Snapshot], bool]:
        """Call this before a transaction begins. What it returns gives the index every row of its snapshot.

        That returns False if the collection has been replaced, so that the index cannot serve it.
        """
        mark, last_key = index.mark, index.last_key
        settled = settled_key(self._database, last_key) if last_key > mark.key else 0

        def catch_up(snapshot: Snapshot) -> bool:
            if snapshot.collection != self.collection:
                return False
            if recent := snapshot.keys_after(mark.key):
                index.catch_up(mark, recent, snapshot.vectors_after)
                if self._has_doubled() and not self._building.locked():
                    threading.Thread(target=self._refit, name="refit").start()
            index.settle(settled)
            return True

        return catch_up

    def _has_doubled(self) -> bool:
        return self._index is not None and len(self._index) > 2 * self._built_size

    def _refit(self) -> None:
        """Rebuild an index that has doubled, which refits its levels and drops the deleted rows."""
        if self._building.acquire(blocking=False):
            try:
                with suppress(Unavailable, DatabaseDamaged):
                    if self._has_doubled():
                        self._build()
            finally:
                self._building.release()

    def _build(self) -> None:
        """Searches go on with the old index until the new one is complete."""
        settled = last_settled_key(self._database, self.collection.key)
        with self._snapshot() as snapshot:
            if not (keys := snapshot.keys_after(0) if snapshot.is_current() else []):
                self._index = None
                return
            index = VectorIndex(snapshot.vectors_of(keys[:: 1 + len(keys) // _SAMPLE_SIZE]))
            index.catch_up(Mark(), keys, snapshot.vectors_after)
        index.settle(settled)
        self._index, self._built_size = index, len(index)

    @contextmanager
    def _snapshot(self) -> Iterator[Snapshot]:
        with self._database.reading() as connection:
            yield Snapshot(PhotoRows(connection, self.collection))
