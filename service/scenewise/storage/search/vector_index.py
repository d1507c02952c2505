"""The nearest vectors are found by scanning a 2-bit copy of them all, then scoring the best few exactly.

A text's vector lies far from every picture's, which misleads graph and inverted-list indexes but not a scan.
Each dimension is standardised and rounded to one of four levels. Two dimensions make one 4-bit code, which
faiss scans with SIMD table look-ups.
"""

import math
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from scenewise.domain.queries import Floats
from scenewise.storage.search.scores import Scores, best_of
from scenewise.storage.sql.key_sets import EVERY_PHOTO, KeySet, PhotoSet

Scorer = Callable[[list[int]], Scores]
"""A scorer returns the exact scores of those keys that still exist."""
Reader = Callable[[int], Iterable[tuple[list[int], Floats]]]
"""A reader yields the stored keys and vectors after a key, in order."""

# These are the best four-level quantiser of a standard normal variable (Max, 1960), and its RMS error.
_THRESHOLD = 0.9816
_LEVELS = np.array([-1.510, -0.4528, 0.4528, 1.510], np.float32)
_ERROR = 0.3428

_MAX_WITHOUT_SCAN = 512
"""Up to this many vectors, scoring each one exactly is quicker than a scan of the index."""
_MAX_RESCORED = 16384
"""This bounds the work when thousands of vectors have almost the same score."""


class Mark(NamedTuple):
    """The index has every photo up to `key`. The later ones that it has are all at or after `position`."""

    key: int = 0
    position: int = 0


class VectorIndex:
    """The index only proposes candidates. Their scores come from the database, which omits deleted photos."""

    def __init__(self, sample: Floats) -> None:
        """Fit the levels to `sample`, which is [n, dimensions] with dimensions a multiple of 4."""
        dimensions = sample.shape[1]
        self._centre = sample.mean(axis=0)
        # The minimum spread keeps the levels useful for later photos if the first ones are all alike.
        self._spread = np.maximum(sample.std(axis=0), np.float32(0.5 / dimensions**0.5))
        self._codes = _scannable(_empty_codes(dimensions))
        self._keys = array("q")
        self._lock = threading.Lock()
        self.mark, self.last_key = Mark(), 0

    def __len__(self) -> int:
        return len(self._keys)

    def catch_up(self, mark: Mark, stored: Sequence[int], read_after: Reader) -> None:
        """Add those of the `stored` keys after the mark that the index lacks."""
        with self._lock:
            held = set(self._keys[mark.position :])
            if (first := min((key for key in stored if key not in held), default=None)) is None:
                return
            keys, codes = array("q"), _empty_codes(len(self._centre))
            for chunk_keys, vectors in read_after(first - 1):
                codes.add_sa_codes(self._encode(vectors)[[key not in held for key in chunk_keys]])
                keys.extend(key for key in chunk_keys if key not in held)
            if self._keys:
                self._codes.merge_from(_scannable(codes))
            else:
                self._codes = _scannable(codes)
            self._keys.extend(keys)
            self.last_key = max(self.last_key, keys[-1])

    def settle(self, key: int) -> None:
        """Move the mark, once the index has every photo up to this key."""
        with self._lock:
            if key > self.mark.key:
                later = np.flatnonzero(np.array(self._keys[self.mark.position :], np.int64) > key)
                self.mark = Mark(key, self.mark.position + int(later[0]) if len(later) else len(self._keys))

    def scan(self, query: Floats, score: Scorer) -> "Scan":
        return Scan(self, query * self._spread, score)

    def estimates(self, scaled: Floats, depth: int) -> tuple[NDArray[np.int64], Floats]:
        """Return the best keys and their estimated scores, for a query that is multiplied by the spread."""
        with self._lock:
            if not self._keys:
                return np.empty(0, np.int64), np.empty(0, np.float32)
            faiss.omp_set_num_threads(1)  # More threads would spin, and compete with the models.
            (estimates,), (positions,) = self._codes.search(scaled[None], min(depth, len(self._keys)))
            return np.frombuffer(self._keys, np.int64)[positions], estimates

    def _encode(self, vectors: Floats) -> NDArray[np.uint8]:
        step = _THRESHOLD * self._spread
        levels = np.zeros(vectors.shape, np.uint8)
        for edge in (self._centre - step, self._centre, self._centre + step):
            levels += vectors > edge
        packed = levels[:, 0::4] | levels[:, 1::4] << 2 | levels[:, 2::4] << 4 | levels[:, 3::4] << 6
        return np.asarray(packed, np.uint8)


class Scan:
    """One query's search of an index. It keeps its estimates and scores, so asking again costs little."""

    def __init__(self, index: VectorIndex, scaled: Floats, score: Scorer) -> None:
        self._index, self._scaled, self._score = index, scaled, score
        self._least_error = _ERROR * float(np.linalg.norm(scaled))
        self._depth, self._keys, self._estimates = 0, np.empty(0, np.int64), np.empty(0, np.float32)
        self.scored: Scores = {}
        self._asked: set[int] = set()
        self._answers: dict[tuple[int, PhotoSet], Scores] = {}

    def best(self, limit: int, among: PhotoSet = EVERY_PHOTO) -> Scores:
        """Return the best keys and their exact scores."""
        if (limit, among) not in self._answers:
            self._answers[limit, among] = self._best(limit, among) if among else {}
        return self._answers[limit, among]

    def _best(self, limit: int, among: PhotoSet) -> Scores:
        if isinstance(among, KeySet) and not among.is_complement and len(among.keys) <= _MAX_WITHOUT_SCAN:
            return best_of(self._exact(among.keys.tolist()), limit)
        exact: Scores = {}
        errors: list[float] = []
        floor = -math.inf
        for keys, estimates in self._candidates(2 * limit + 76, among):
            promising = estimates >= floor
            candidates = dict(zip(keys[promising].tolist(), estimates[promising].tolist(), strict=True))
            scores = self._exact([key for key in candidates if key not in exact])
            exact |= scores
            errors += [value - candidates[key] for key, value in scores.items()]
            if len(exact) >= limit:
                bias = sum(errors) / len(errors)
                error = max(math.dist(errors, [bias] * len(errors)) / len(errors) ** 0.5, self._least_error)
                floor = sorted(exact.values())[-limit] - bias - _margin(limit) * error
                if estimates[-1] < floor or len(exact) >= _MAX_RESCORED:
                    break
        return best_of(exact, limit)

    def _exact(self, keys: list[int]) -> Scores:
        if new := [key for key in keys if key not in self._asked]:
            self.scored |= self._score(new)
            self._asked.update(new)
        return {key: self.scored[key] for key in keys if key in self.scored}

    def _candidates(self, first: int, among: PhotoSet) -> Iterator[tuple[NDArray, Floats]]:
        """Yield keys and estimated scores, best first, in growing groups. Each deeper scan starts over."""
        total = len(self._index)
        likely_depth = 12 * first * max(1, total // max(1, among.count(total)))
        depth = self._depth or likely_depth
        while True:
            if depth > self._depth:
                self._depth, (self._keys, self._estimates) = depth, self._index.estimates(self._scaled, depth)
            passes = among.holds(self._keys)
            keys, estimates, start = self._keys[passes], self._estimates[passes], 0
            while start < len(keys):
                group = slice(start, start + max(first, 2 * start))
                yield keys[group], estimates[group]
                start = group.stop
            if depth >= total:
                return
            depth = max(likely_depth, 8 * depth)


def _margin(limit: int) -> float:
    """Scoring stops at the first estimate that is this many standard errors short of making the list.

    A hit that one page misses shifts the next page, so misses must be very rare. A longer list has more hits
    to lose: the margin is 4 for ten, and 4.9 for 500.
    """
    return math.sqrt(2 * math.log(300 * max(limit, 10)))


def _scannable(codes: faiss.IndexPQ) -> faiss.IndexPQFastScan:
    return faiss.IndexPQFastScan(codes)  # type: ignore[call-arg, arg-type]  # The stubs lack this overload.


def _empty_codes(dimensions: int) -> faiss.IndexPQ:
    """Return a product quantiser whose 16 centroids, for every pair of dimensions, are the grid of levels."""
    codes = faiss.IndexPQ(dimensions, dimensions // 2, 4, faiss.METRIC_INNER_PRODUCT)
    grid = np.stack(np.meshgrid(_LEVELS, _LEVELS), axis=-1)
    faiss.copy_array_to_vector(np.tile(grid.ravel(), dimensions // 2), codes.pq.centroids)
    codes.is_trained = True
    return codes
