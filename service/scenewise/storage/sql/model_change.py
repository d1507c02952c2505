"""A collection is moved to other models while it is in use.

New vectors are staged beside the old ones, which go on serving until every photo has one. A caption is
replaced at once, since each photo records its own caption model.
"""

import logging
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import sqlalchemy as sa

from scenewise.domain.photos import Description, Photo, SearchId, first_text_state
from scenewise.storage.sql.caption_models import RELEASED_IDS, CaptionModel
from scenewise.storage.sql.column_types import pack_vector
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import IN_COLLECTION, PhotoRows
from scenewise.storage.sql.schema import collections, photos, staged_vectors, vectors
from scenewise.storage.sql.work_queue import WorkQueue
from scenewise_models.results import Scene

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 256
_OLDER_REPLICAS = (
    "Another version of scenewise may be using the database, and would get 409 after the move. "
    "Stop its replicas, or run `scenewise reindex`."
)


class ModelChange(WorkQueue[Scene]):
    """The subclasses choose what is outdated, and how the vectors are exchanged."""

    def __init__(
        self, database: Database, collection: str, search_id: SearchId, captions: CaptionModel
    ) -> None:
        super().__init__(database, collection, f"models {search_id} {captions.id}")
        captions.register(database)
        self._search_id, self._captions = search_id, captions
        self._is_staged = staged_vectors.c.search_id == search_id
        self._is_unstaged = ~sa.exists().where(self._is_staged, staged_vectors.c.key == photos.c.key)

    def pending(self, rows: PhotoRows) -> sa.ColumnElement[bool]:
        outdated = self._has_outdated_caption(rows)
        return outdated | self._is_unstaged if self._is_moving(rows) else outdated

    def save(self, rows: PhotoRows, key: int, photo: Photo, result: Scene) -> None:
        def holds(condition: sa.ColumnElement[bool]) -> bool:
            return (
                rows.execute(sa.select(photos.c.key).filter_by(key=key).where(condition)).scalar() is not None
            )

        if rows.collection.search_id != self._search_id:
            rows.stage(self._search_id, {photo.id: result.vector})
        elif self._search_id.earlier and holds(photos.c.caption_id.in_(RELEASED_IDS)):
            # The photo has come from an old export since the move, and has an earlier model's vector.
            rows.execute(vectors.update().filter_by(key=key).values(vector=pack_vector(result.vector)))
        if holds(self._has_outdated_caption(rows)):
            described = vars(Description.of(replace(result, text=photo.text, main_words=photo.main_words)))
            renewed = replace(photo, **described, model_caption=None, caption_id=self._captions.id)
            if photo.text_state == "unchecked":
                renewed = replace(renewed, text_state=first_text_state(result))
            renewed = renewed.quoting() if self._captions.quotes else renewed
            rows.update(photo.id, renewed.with_edit_of(photo))

    @abstractmethod
    def _is_moving(self, rows: PhotoRows) -> bool:
        """Tell whether the collection is to get this model's vectors."""

    @abstractmethod
    def _has_outdated_caption(self, rows: PhotoRows) -> sa.ColumnElement[bool]: ...

    def _exchange(
        self, rows: PhotoRows, is_unready: sa.ColumnElement[bool], after: int, last: int | None = None
    ) -> bool:
        """Put the staged vectors of a range of keys in place. An open range also completes the move.

        Return False, and change nothing, if a photo in the range is not ready.
        """
        keys = sa.select(photos.c.key).where(IN_COLLECTION, photos.c.key > after)
        keys = keys if last is None else keys.where(photos.c.key <= last)
        if rows.execute(keys.where(is_unready).limit(1)).first():
            self.rescan()
            return False
        staged = self._is_staged, staged_vectors.c.key == vectors.c.key, vectors.c.key.in_(keys)
        rows.execute(vectors.update().where(*staged).values(vector=staged_vectors.c.vector))
        if last is None:
            moved = {"search_id": self._search_id, "generation": rows.collection.generation + 1}
            rows.execute(collections.update().filter_by(key=rows.collection.key).values(moved))
        return True


class Reindex(ModelChange):
    """`scenewise reindex` moves a collection from any models. One transaction exchanges all its vectors."""

    def __init__(
        self, database: Database, collection: str, search_id: SearchId, captions: CaptionModel
    ) -> None:
        super().__init__(database, collection, search_id, captions)
        self.forget_failures()

    def is_unfinished(self, rows: PhotoRows) -> bool:
        return self._is_moving(rows) and not self.failed

    def finish(self) -> Iterator[None]:
        with self.open(writing=True) as rows:
            if self._is_moving(rows) and self._exchange(rows, self._is_unstaged, 0):
                keys = sa.select(photos.c.key).where(IN_COLLECTION)
                rows.execute(staged_vectors.delete().where(staged_vectors.c.key.in_(keys)))
        yield

    def _is_moving(self, rows: PhotoRows) -> bool:
        return rows.collection.search_id != self._search_id

    def _has_outdated_caption(self, rows: PhotoRows) -> sa.ColumnElement[bool]:
        return photos.c.caption_id != self._captions.id


class Upgrade(ModelChange):
    """This is the change that needs no command, and so it changes only what no user would want to keep.

    It moves only the vectors of an earlier release. Those can be searched together with the new ones, so they
    are exchanged in short transactions, which hold up no add.
    """

    _is_own: bool | None = None

    def is_unfinished(self, rows: PhotoRows) -> bool:
        return self._is_moving(rows) or bool(self._leftovers(rows))

    def finish(self) -> Iterator[None]:
        self.paused, after = None, 0
        with self.open() as rows:
            if (is_moving := self._is_moving(rows)) and self.database.may_have_other_versions():
                self.paused = _OLDER_REPLICAS
                return
        while is_moving:
            with self.open(writing=True) as rows:
                later = sa.select(photos.c.key).where(IN_COLLECTION, photos.c.key > after)
                last = rows.execute(later.order_by(photos.c.key).offset(_ROWS_AT_ONCE).limit(1)).scalar()
                is_unready = self._is_unstaged & ~self.is_given_up()
                if not (self._is_moving(rows) and self._exchange(rows, is_unready, after, last)):
                    return
            is_moving, after = last is not None, last or 0
            yield
        while True:
            with self.open(writing=True) as rows:
                if not (keys := self._leftovers(rows)):
                    return
                rows.execute(staged_vectors.delete().where(self._is_staged, staged_vectors.c.key.in_(keys)))
            yield

    def _is_moving(self, rows: PhotoRows) -> bool:
        return self._has_own_captions(rows) and rows.collection.search_id in self._search_id.earlier

    def _has_outdated_caption(self, rows: PhotoRows) -> sa.ColumnElement[bool]:
        if not self._search_id.can_search(rows.collection.search_id):
            return sa.false()
        # With the ids written out, the database can tell that few photos have them, and uses its index.
        return photos.c.caption_id.in_(rows.execute(self._captions.superseded_ids()).scalars().all())

    def _has_own_captions(self, rows: PhotoRows) -> bool:
        """Tell whether most captions are this model's to write.

        Fine-tuned weights often keep the search model that they began with. Moving a collection that they
        have captioned would lock them out of it.
        """
        if self._is_own is None:
            # As two ranges of an index, the other models' captions are counted without reading this one's.
            count = sa.select(sa.func.count()).where(IN_COLLECTION, ~self._has_outdated_caption(rows))
            others = photos.c.caption_id < self._captions.id, photos.c.caption_id > self._captions.id
            kept = sum(rows.execute(count.where(some)).scalar_one() for some in others)
            self._is_own = 2 * kept <= count_photos(rows)
            if kept and self._search_id.can_search(rows.collection.search_id):
                logger.info(
                    "Captions in '%s' that other --weights or --names wrote are kept: %d. "
                    "`scenewise reindex` would renew them.",
                    *(self.collection, kept),
                )
        return self._is_own

    def _leftovers(self, rows: PhotoRows) -> list[int]:
        """Return some of the keys whose staged vectors are in place already."""
        staged = sa.select(staged_vectors.c.key).where(self._is_staged)
        if rows.collection.search_id != self._search_id or not rows.execute(staged.limit(1)).first():
            return []
        owned = sa.exists().where(IN_COLLECTION, photos.c.key == staged_vectors.c.key)
        return list(rows.execute(staged.where(owned).limit(_ROWS_AT_ONCE)).scalars())
