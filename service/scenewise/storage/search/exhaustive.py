"""A command that searches once scores every vector, which takes under half as long as building an index."""

import numpy as np

from scenewise.domain.queries import Floats, Found, Query
from scenewise.storage.search.in_memory import InMemorySearch
from scenewise.storage.search.ranking import rank
from scenewise.storage.search.scores import Scores
from scenewise.storage.sql.key_sets import PhotoSet
from scenewise.storage.sql.photo_rows import open_photos
from scenewise.storage.sql.snapshot import Snapshot


class ExhaustiveSearch(InMemorySearch):
    def search(self, collection: str, search_id: str, query: Query) -> Found:
        with open_photos(self._database, collection, search_id) as rows:
            if (snapshot := Snapshot(rows)).dimensions() is None:
                return Found([])
            nearest = _AllScores(snapshot, query.judged)
            return rank(snapshot, query, nearest, len(nearest.keys))


class _AllScores:
    """This implements `Nearest`. Its `scored` holds only what was asked for, since ranking loops over it."""

    def __init__(self, snapshot: Snapshot, vector: Floats) -> None:
        chunks = [(keys, np.einsum("nd,d->n", stored, vector)) for keys, stored in snapshot.vectors_after(0)]
        keys, scores = map(np.concatenate, zip(*chunks, strict=True))
        order = np.argsort(-scores, kind="stable")
        self.keys, self._scores = keys[order], scores[order]
        self.scored: Scores = {}

    def best(self, limit: int, among: PhotoSet) -> Scores:
        chosen = np.flatnonzero(among.holds(self.keys))[:limit]
        best = dict(zip(self.keys[chosen].tolist(), self._scores[chosen].tolist(), strict=True))
        self.scored |= best
        return best
