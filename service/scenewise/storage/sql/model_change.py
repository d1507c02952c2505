"""A collection is moved to other models while it is in use.

New vectors are staged beside the old ones, which go on serving. One transaction exchanges them once every
photo has one, so no search sees vectors of two models. A caption is replaced at once, since each photo
records its own caption model. All progress is in the database, so a new run resumes an interrupted one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from scenewise.domain.photos import Description
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.column_types import pack_vector
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import IN_COLLECTION, PHOTOS, open_photos, to_photo
from scenewise.storage.sql.schema import collections, photos, previews, staged_vectors, vectors
from scenewise_models.results import Scene


class OutdatedPhoto(NamedTuple):
    key: int
    id: str
    width: int
    height: int
    preview: bytes
    needs_caption: bool


class ModelChange:
    def __init__(self, database: Database, collection: str, search_id: str, caption_id: str) -> None:
        self._database, self._collection = database, collection
        self._search_id, self._caption_id = search_id, caption_id
        self._is_staged = staged_vectors.c.search_id == search_id

    def remaining(self) -> int:
        with open_photos(self._database, self._collection) as rows:
            outdated = self._is_outdated(rows.collection)
            return rows.execute(sa.select(sa.func.count()).where(outdated)).scalar_one()

    def steps(self, size: int) -> Iterator[list[OutdatedPhoto]]:
        """Yield outdated photos until the move is complete. Save each step before you take the next."""
        after = 0
        while True:
            if step := self._read_after(after, size):
                yield step
                after = step[-1].key
            elif self._finish():
                return
            else:
                after = 0

    def save(self, step: Sequence[OutdatedPhoto], scenes: Sequence[Scene]) -> None:
        """Store the new results. Photos that were deleted or replaced meanwhile are skipped."""
        by_key = {outdated.key: scene for outdated, scene in zip(step, scenes, strict=True)}
        with open_photos(self._database, self._collection, writing=True) as rows:
            for row in rows.execute(PHOTOS.where(IN_COLLECTION, photos.c.key.in_(by_key))).all():
                scene = by_key[row.key]
                if scene.captions and row.caption_id != self._caption_id:
                    old, described = to_photo(row), vars(Description.of(scene))
                    new = replace(old, **described, model_caption=None, caption_id=self._caption_id)
                    rows.update(old.id, new.with_edit_of(old))
                if rows.collection.search_id != self._search_id:
                    staged = {"key": row.key, "search_id": self._search_id}
                    rows.connection.execute(staged_vectors.delete().filter_by(**staged))
                    staged["vector"] = pack_vector(scene.vector)
                    rows.connection.execute(staged_vectors.insert(), staged)

    def _is_outdated(self, collection: CollectionRow) -> sa.ColumnElement[bool]:
        outdated = photos.c.caption_id != self._caption_id
        if collection.search_id != self._search_id:
            outdated |= ~sa.exists().where(self._is_staged, staged_vectors.c.key == photos.c.key)
        return sa.and_(IN_COLLECTION, outdated)

    def _read_after(self, key: int, size: int) -> list[OutdatedPhoto]:
        needs_caption = photos.c.caption_id != self._caption_id
        wanted = sa.select(*photos.c["key", "id", "width", "height"], previews.c.jpeg, needs_caption)
        with open_photos(self._database, self._collection) as rows:
            wanted = wanted.join(previews).where(self._is_outdated(rows.collection), photos.c.key > key)
            return list(map(OutdatedPhoto._make, rows.execute(wanted.order_by(photos.c.key).limit(size))))

    def _finish(self) -> bool:
        """Exchange the vectors, or return False if a photo that was added meanwhile is still outdated."""
        with open_photos(self._database, self._collection, writing=True) as rows:
            collection, execute = rows.collection, rows.connection.execute
            if rows.execute(sa.select(sa.exists().where(self._is_outdated(collection)))).scalar():
                return False
            in_collection = vectors.c.collection_key == collection.key
            if collection.search_id != self._search_id:
                staged = sa.and_(self._is_staged, staged_vectors.c.key == vectors.c.key)
                execute(vectors.update().where(in_collection, staged).values(vector=staged_vectors.c.vector))
                moved = {"search_id": self._search_id, "generation": collection.generation + 1}
                execute(collections.update().where(collections.c.key == collection.key), moved)
            keys = sa.select(vectors.c.key).where(in_collection)
            execute(staged_vectors.delete().where(staged_vectors.c.key.in_(keys)))
        return True
