"""Each photo is compared with a few earlier ones, which two short codes propose.

A perceptual hash finds a whole copy among any number of photos. The signs of the search vector find a crop.
"""

import faiss
import numpy as np
from numpy.typing import NDArray

from scenewise.domain.queries import Floats
from scenewise.storage.duplicates.alignment import SKETCH_SIDE, Cells

_FREQUENCIES = 16
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE)
_HASH_BYTES, _SIGN_BYTES = _FREQUENCIES**2 // 8, 96
_BY_HASH, _BY_SIGNS = 4, 6
_HASH_RADIUS, _SIGNS_RADIUS = 0.25, 0.35
"""A candidate's code differs in at most this share of its bits."""

Bits = NDArray[np.uint8]


def hashes_of(sketch: Cells) -> Bits:
    """Return the signs of the picture's lowest frequencies [4, bytes], at each of its four turns."""
    return np.stack([np.packbits(_COSINES @ np.rot90(sketch, turns) @ _COSINES.T > 0) for turns in range(4)])


def signs_of(vector: Floats) -> Bits:
    return np.packbits(np.resize(vector > 0, 8 * _SIGN_BYTES))


class Candidates:
    """This holds the codes of the photos that have been compared, with room for the `keys` of all."""

    def __init__(self, keys: list[int], codes: dict[int, bytes]) -> None:
        self._keys = keys
        blank = bytes(_HASH_BYTES + _SIGN_BYTES)
        held = np.frombuffer(b"".join(codes.get(key, blank) for key in keys), np.uint8).reshape(
            -1, len(blank)
        )
        self._hashes, self._signs = held[:, :_HASH_BYTES].copy(), held[:, _HASH_BYTES:].copy()

    def add(self, place: int, hashes: Bits, signs: Bits) -> bytes:
        """Note the codes of the photo at this place among the keys, and return them as they are stored."""
        self._hashes[place], self._signs[place] = hashes[0], signs
        return hashes[0].tobytes() + signs.tobytes()

    def before(self, place: int, hashes: Bits, signs: Bits) -> dict[int, bool]:
        """Return the keys of likely earlier copies, and for each whether one may be a crop of the other."""
        by_hash = _nearest(hashes, self._hashes[:place], _BY_HASH, _HASH_RADIUS)
        by_signs = _nearest(signs[None], self._signs[:place], _BY_SIGNS, _SIGNS_RADIUS)
        return {self._keys[other]: other in by_signs for other in by_hash + by_signs}


def _nearest(queries: Bits, codes: Bits, count: int, radius: float) -> list[int]:
    if not len(codes):
        return []
    faiss.omp_set_num_threads(1)
    distances, places = (found.ravel() for found in faiss.knn_hamming(queries, codes, count))
    near = np.argsort(distances, kind="stable")[:count]
    return places[near[(distances[near] <= radius * 8 * codes.shape[1]) & (places[near] >= 0)]].tolist()
