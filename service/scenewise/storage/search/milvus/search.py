"""Milvus proposes a search's candidates, and the database filters and scores them.

The photos in which Milvus is behind are all candidates too. A search is therefore complete, or it is refused.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scenewise.domain.queries import Floats, Found, Query
from scenewise.errors import Unavailable
from scenewise.storage.search.milvus.copier import Copier
from scenewise.storage.search.milvus.entries import expression_of
from scenewise.storage.search.milvus.server import MOST_RETURNED, Milvus
from scenewise.storage.search.ranking import rank
from scenewise.storage.search.scores import Scores, best_of
from scenewise.storage.search.unlisted import BoundedSnapshot
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.copy_rows import Copy, keys_behind, read_copy
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.key_sets import KeySet, PhotoSet
from scenewise.storage.sql.photo_rows import PhotoRows, open_photos
from scenewise.storage.sql.snapshot import Snapshot
from scenewise.storage.sql.term_lookups import read_existing

MOST_BEHIND = 25_000
"""A search scores up to this many photos that Milvus lacks."""
MOST_SCORED = 1000
"""Up to this many listed photos are scored with no help from Milvus."""
_MOST_COUNTED = 3200
"""The bar for a match stops rising at this many photos."""


class MilvusSearch:
    def __init__(self, database: Database, url: str) -> None:
        self._database, self._milvus = database, Milvus(url)
        self.copier = Copier(database, self._milvus)

    def load(self) -> None:
        self.copier.start()

    def after_add(self, collection: CollectionRow, count: int) -> None:
        self.copier.start()

    def after_delete(self, collection: str) -> None:
        self.copier.start()

    def close(self) -> None:
        self.copier.stop()
        self._milvus.close()

    def search(self, collection: str, search_id: str, query: Query) -> Found:
        stored_turn = 0
        while True:
            with open_photos(self._database, collection, search_id) as rows:
                copy = read_copy(rows)
                if not copy or not copy.finished_turn or len(copy.centre_vector()) != len(query.vector):
                    return self._rank(rows, None, query)
                if stored_turn <= copy.turn:
                    try:
                        stored_turn = self._milvus.stored_turn(copy.name)
                    except Unavailable:
                        if count_photos(rows) > MOST_BEHIND:
                            raise
                        return self._rank(rows, None, query)
                    if stored_turn > copy.turn:  # Only a new snapshot shows whether that turn is a real one.
                        continue
                if copy.agrees_with(stored_turn):
                    return self._rank(rows, copy, query)
                self.copier.check_soon()
                return self._rank(rows, None, query)

    def _rank(self, rows: PhotoRows, copy: Copy | None, query: Query) -> Found:
        if (behind := keys_behind(rows, copy, MOST_BEHIND)) is None:
            raise Unavailable(
                f"Milvus is more than {MOST_BEHIND:,} photos behind in '{rows.collection.name}', so a search "
                "would be incomplete. Every server that has --search-url copies them. Try again later."
            )
        nearest = _Candidates(rows, self._milvus, copy, behind, query.judged)
        most = max(_MOST_COUNTED, query.options.offset + query.options.limit + 1)
        snapshot = BoundedSnapshot(rows, nearest, partial(nearest.count, most))
        found = rank(snapshot, query, nearest, count_photos(rows))
        is_cut_short = snapshot.has_left_out_text or found.total >= most
        return replace(found, total_exact=found.total_exact and not is_cut_short)


class _Candidates:
    """One vector's search of one collection. With no copy, every photo is among those that are `behind`."""

    def __init__(
        self, rows: PhotoRows, milvus: Milvus, copy: Copy | None, behind: KeySet, vector: Floats
    ) -> None:
        self._rows, self._milvus, self._copy, self._behind, self._vector = rows, milvus, copy, behind, vector
        self.scored: Scores = {}
        self._answers: dict[PhotoSet, tuple[float, Scores]] = {}

    def best(self, limit: int, among: PhotoSet) -> Scores:
        depth, scores = self._answers.get(among, (0, {}))
        if depth < limit:
            depth, scores = self._answers[among] = self._search(limit, among)
        return best_of(scores, limit)

    def count(self, most: int, among: PhotoSet) -> int:
        """Count the set's photos, at least as far as `most`."""
        found = read_existing(self._rows, list(among.among(self._behind.keys.tolist())))
        if not self._copy:
            return len(found.keys)
        listing = partial(self._milvus.passing, self._copy.name, expression_of(among))
        return len(found.keys) + len(self._checked(listing, most, among))

    def _search(self, limit: int, among: PhotoSet) -> tuple[float, Scores]:
        """Return some scores, and how many of the set's best are among them."""
        if isinstance(among, KeySet) and not among.is_complement and len(among.keys) <= MOST_SCORED:
            return math.inf, self._score(set(among.keys.tolist()))
        keys = among.among(self._behind.keys.tolist())
        if not self._copy:
            return math.inf, self._score(keys)
        # Milvus ranks by rounded vectors, so it is asked for more than are needed.
        name, expression, wanted = self._copy.name, expression_of(among), limit + min(limit, 100) + 20
        near = self._checked(
            lambda asked: self._milvus.nearest(name, self._vector[None], expression, asked)[0], wanted, among
        )
        if len(near) >= wanted:
            return limit + 1, self._score(keys | near)
        # Either the set is small, or a graph has been searched in which too few photos pass the filter.
        listed = self._milvus.passing(name, expression, MOST_RETURNED)
        return math.inf if len(listed) < MOST_RETURNED else limit, self._score(
            keys | near | among.among(listed)
        )

    def _checked(self, propose: Callable[[int], list[int]], wanted: int, among: PhotoSet) -> set[int]:
        """Ask Milvus for more and more keys, until enough are photos of the set or it has no more."""
        asked = wanted + 8
        while True:
            proposed = propose(asked := min(asked, MOST_RETURNED))
            keys = among.among((read_existing(self._rows, proposed) & ~self._behind).keys.tolist())
            if len(keys) >= wanted or len(proposed) < asked:
                return keys
            if asked == MOST_RETURNED:
                raise Unavailable(
                    "Too many of the photos that Milvus proposes have just been changed, or fail a range on "
                    "a field with several values. Try again, or narrow the filter."
                )
            asked *= 4

    def _score(self, keys: set[int]) -> Scores:
        if new := list(keys - self.scored.keys()):
            self.scored |= Snapshot(self._rows).exact_scores(self._vector, new)
        return {key: self.scored[key] for key in keys if key in self.scored}
