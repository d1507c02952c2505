"""Synthetic vectors that cluster like real ones are written straight into a data folder."""

from contextlib import closing
from heapq import nlargest
from pathlib import Path

import numpy as np

from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.queries import Floats
from scenewise.storage.sql.column_types import STORED_AS
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

COLLECTION = "synthetic"
CHUNK = 20_000


def write_collection(
    data_dir: Path, search_id: str, real: Floats, count: int, queries: Floats
) -> list[set[str]]:
    """Write the collection, and return each query's ten best ids by exact search."""
    random = np.random.default_rng(0)
    best: list[dict[str, float]] = [{} for _ in queries]
    with closing(Database(data_dir)) as database:
        store = Store(database)
        for start in range(0, count, CHUNK):
            vectors = vectors_like(real, min(CHUNK, count - start), random)
            for kept, scores in zip(best, queries @ vectors.T, strict=True):
                kept |= {str(start + n): scores[n] for n in np.argsort(-scores)[:10]}
            photos = [NewPhoto(record(number), vector, b"") for number, vector in enumerate(vectors, start)]
            store.put(COLLECTION, search_id, photos)
    return [set(nlargest(10, kept, kept.__getitem__)) for kept in best]


def vectors_like(real: Floats, count: int, random: np.random.Generator) -> Floats:
    """Mix each vector from two real ones and noise, in shares that keep the spread of the real ones.

    They are rounded as the store rounds them, so that exact search here agrees with exact search there.
    """
    mean = real.mean(0)
    first, second = (real - mean)[random.integers(len(real), size=(2, count))]
    noise = real.std(0) * random.standard_normal(first.shape, np.float32)
    vectors = mean + 0.75 * first + 0.45 * second + 0.48 * noise
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(STORED_AS).astype(np.float32)


def record(number: int) -> Photo:
    return Photo(
        id=str(number),
        content_hash=f"{number:064x}",
        width=640,
        height=480,
        caption="",
        confidence=0.0,
        caption_id="",
        objects=(),
        relations=(),
        metadata={},
        text_state="done",
    )
