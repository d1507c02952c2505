"""Everything that a search index needs to read from the database."""

import json
from collections.abc import Iterator, Sequence

import faiss
import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from scenewise.domain.filters import Condition
from scenewise.domain.queries import Floats, Hit, Strength
from scenewise.storage.sql.column_types import unpack_vector, vector_literal
from scenewise.storage.sql.key_sets import KeySet, PhotoSet
from scenewise.storage.sql.photo_rows import IS_LISTED, PhotoRows
from scenewise.storage.sql.postings import keys_with_words, read_matching
from scenewise.storage.sql.read_text import TextMatch, keys_with_text
from scenewise.storage.sql.schema import collections, photos, vectors
from scenewise.storage.sql.terms import Source

_IN_COLLECTION = vectors.c.collection_key == sa.bindparam("collection")
_IS_LATER = sa.and_(_IN_COLLECTION, vectors.c.key > sa.bindparam("after"))
_VECTORS = sa.select(vectors.c.key, vectors.c.vector)
_VECTORS_AFTER = _VECTORS.where(_IS_LATER).order_by(vectors.c.key).limit(512)
_KEYS_AFTER = sa.select(vectors.c.key).where(_IS_LATER)
_ANY_VECTOR = sa.select(vectors.c.vector).where(_IN_COLLECTION).limit(1)
_GENERATION = sa.select(collections.c.generation).where(collections.c.key == sa.bindparam("collection"))
_SCORES_IN_POSTGRESQL = sa.text(
    "SELECT key, -(CAST(vector AS vector) <#> CAST(:query AS vector)) FROM vectors "
    "WHERE key = ANY(CAST(:keys AS bigint[]))"
)
_VECTORS_IN_SQLITE = _VECTORS.where(
    vectors.c.key.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(sa.bindparam("keys"))))
)
_HIT = TypeAdapter(Hit)
_HITS = sa.select(
    *photos.c["key", "id", "caption", "confidence", "width", "height", "taken", "missing", "metadata"],
    *photos.c["kind", "place", "content_hash", "text"],
    photos.c.model_caption.is_not(None).label("caption_edited"),
).where(photos.c.key.in_(sa.bindparam("keys")))


class Snapshot:
    """One collection as one transaction sees it. Photos are named by their keys, which are never reused."""

    def __init__(self, rows: PhotoRows) -> None:
        self.collection, self._rows = rows.collection, rows

    def is_current(self) -> bool:
        """Tell whether the collection still exists with the generation of vectors that its row names."""
        return self._rows.execute(_GENERATION).scalar() == self.collection.generation

    def dimensions(self) -> int | None:
        """Return the size of the vectors, or None if the collection is empty."""
        stored = self._rows.execute(_ANY_VECTOR).scalar()
        return len(unpack_vector(stored)) if stored else None

    def keys_after(self, key: int) -> Sequence[int]:
        return self._rows.execute(_KEYS_AFTER, after=key).scalars().all()

    def vectors_after(self, key: int) -> Iterator[tuple[list[int], Floats]]:
        """Yield the later keys [n] and their vectors [n, dimensions], in order and in chunks."""
        while rows := self._rows.execute(_VECTORS_AFTER, after=key).all():
            yield _unpack(rows)
            key = rows[-1].key

    def vectors_of(self, keys: Sequence[int]) -> Floats:
        return _unpack(self._rows.execute(_VECTORS.where(vectors.c.key.in_(keys))).all())[1]

    def exact_scores(self, query: Floats, keys: list[int]) -> dict[int, float]:
        """Score the keys that still exist: with pgvector inside PostgreSQL, or with NumPy for SQLite."""
        if self._rows.connection.dialect.name == "postgresql":
            listed = "{" + ",".join(map(str, keys)) + "}"
            scored = self._rows.execute(_SCORES_IN_POSTGRESQL, query=vector_literal(query), keys=listed)
            return {key: score for key, score in scored}
        if not (rows := self._rows.execute(_VECTORS_IN_SQLITE, keys=json.dumps(keys)).all()):
            return {}
        found, stored = _unpack(rows)
        return dict(zip(found, np.einsum("nd,d->n", stored, query).tolist(), strict=True))

    def keys_matching(self, condition: Condition) -> PhotoSet:
        return read_matching(self._rows, condition)

    def keys_with_text(self, text: str, among: PhotoSet) -> dict[int, TextMatch]:
        return keys_with_text(self._rows, text, among)

    def keys_with_words(self, words: Sequence[str], sources: Sequence[Source]) -> PhotoSet:
        return keys_with_words(self._rows, words, sources)

    def count(self, among: PhotoSet, photos: int) -> int:
        """Return the size of a set, in a collection of so many photos."""
        return among.count(photos)

    def keys_of(self, ids: Sequence[str]) -> KeySet:
        return KeySet.of(self._rows.execute(sa.select(photos.c.key).where(IS_LISTED), ids=ids).scalars())

    def hits(self, scored: Sequence[tuple[int, float, Strength]]) -> list[Hit]:
        rows = self._rows.execute(_HITS, keys=[key for key, *_ in scored])
        _, *names = rows.keys()
        shown = {key: dict(zip(names, values, strict=True)) for key, *values in rows.all()}
        return [
            _HIT.validate_python(
                shown[key] | {"score": score, "exact": strength == "exact", "strength": strength}
            )
            for key, score, strength in scored
        ]


def _unpack(rows: Sequence[sa.Row]) -> tuple[list[int], Floats]:
    keys, blobs = zip(*rows, strict=True)
    stored = np.frombuffer(b"".join(blobs), np.uint8).reshape(len(keys), -1)
    # faiss widens half floats with one instruction, several times faster than NumPy does.
    faiss.omp_set_num_threads(1)
    codec = faiss.ScalarQuantizer(stored.shape[1] // 2, faiss.ScalarQuantizer.QT_fp16)
    return list(keys), codec.decode(stored)
