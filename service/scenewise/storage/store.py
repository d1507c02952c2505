"""The store holds the collections. Its methods are safe from any thread or process."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from scenewise.domain.checks import numbered_ids
from scenewise.domain.deletions import Deleted, Deletion
from scenewise.domain.filters import Filter
from scenewise.domain.photos import AddedPhoto, Addition, Collection, Edit, NewPhoto, Page, Photo
from scenewise.domain.queries import Floats, Found, Order, Query, SearchOptions
from scenewise.domain.timeline import Timeline
from scenewise.errors import (
    BucketRefused,
    BucketUnavailable,
    Conflict,
    DatabaseBusy,
    DatabaseDamaged,
    DiskFull,
    ModelMismatch,
    NotFound,
)
from scenewise.storage.deleting import delete_photos
from scenewise.storage.duplicates.finder import DuplicateFinder
from scenewise.storage.grouping import GroupWriter
from scenewise.storage.keeping import Keeper
from scenewise.storage.previews import Previews
from scenewise.storage.records import RecordStore
from scenewise.storage.search.choosing import open_index
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.erasing import erase_hidden
from scenewise.storage.sql.file_rows import with_content
from scenewise.storage.sql.listing import count_undated, read_hits, read_page
from scenewise.storage.sql.locks import NotAlone, lock_content
from scenewise.storage.sql.photo_rows import PhotoRows, open_photos, write_photos
from scenewise.storage.sql.selecting import read_timeline
from scenewise.storage.sql.snapshot import Snapshot
from scenewise.storage.sql.vocabulary import Vocabulary

_ROWS_AT_ONCE = 1000
_FAILS_EVERY_PHOTO = (
    DatabaseBusy,
    DatabaseDamaged,
    DiskFull,
    ModelMismatch,
    BucketUnavailable,
    BucketRefused,
)
_GROUPS_AT_ONCE = 3


class Store:
    def __init__(
        self, database: Database, search_url: str | None = None, *, searches_once: bool = False
    ) -> None:
        """With a `search_url`, the index must be closed before the database."""
        self._database, self.index = database, open_index(database, search_url, searches_once=searches_once)
        self.records, self.duplicates = RecordStore(database), DuplicateFinder(database)
        self.previews = Previews(database)
        self.groups = GroupWriter(self.put_each, _GROUPS_AT_ONCE if database.has_many_writers else 1)

    @property
    def database(self) -> Database:
        return self._database

    def put(
        self, collection: str, search_id: str, additions: Sequence[NewPhoto], *, overwrite: bool = True
    ) -> list[Photo]:
        """Add the photos, creating the collection if need be, and return them as they were stored.

        A photo replaces the one with the same id, as `keeping` describes. Without `overwrite`, a photo whose
        id is taken is left out. So is a scanned file that a user has excluded.
        """

        def put(rows: PhotoRows) -> tuple[CollectionRow, list[Photo]]:
            return rows.collection, _put(rows, search_id, uploaded, overwrite)

        with self.previews.uploaded(additions) as uploaded:
            target, stored = write_photos(self._database, collection, put, search_id, creating=True)
        self.index.after_add(target, len(stored))
        return stored

    def put_each(
        self, collection: str, search_id: str, additions: Sequence[NewPhoto], *, overwrite: bool = True
    ) -> list[Photo | Exception | None]:
        """Return for each photo how it was stored, its own error, or None if it was left out.

        They share one transaction, unless an id is repeated or a photo fails. Each half is then put in turn.
        """
        if len({new.photo.id for new in additions}) == len(additions):
            try:
                stored = self.put(collection, search_id, additions, overwrite=overwrite)
            except Exception as error:
                if len(additions) <= 1 or isinstance(error, _FAILS_EVERY_PHOTO):
                    return [error] * len(additions)
            else:
                by_id = {photo.id: photo for photo in stored}
                return [by_id.get(new.photo.id) for new in additions]
        halves = additions[: len(additions) // 2], additions[len(additions) // 2 :]
        return [
            one for half in halves for one in self.put_each(collection, search_id, half, overwrite=overwrite)
        ]

    def put_if_new(self, collection: str, search_id: str, new: NewPhoto) -> AddedPhoto:
        """Add a photo unless another has its content, which is then returned. A taken id gets a number."""

        def put(rows: PhotoRows) -> tuple[CollectionRow, AddedPhoto]:
            lock_content(rows.connection, new.photo.content_hash)
            if known := with_content(rows, new.photo.content_hash):
                return rows.collection, AddedPhoto(**vars(known), unchanged=True)
            free_id = next(one for one in numbered_ids(new.photo.id) if not rows.existing([one]))
            placed = replace(uploaded, photo=replace(new.photo, id=free_id))
            if not (stored := _put(rows, search_id, [placed], overwrite=False)):
                raise NotAlone  # Another writer has just taken the id.
            return rows.collection, AddedPhoto(**vars(stored[0]))

        with self.previews.uploaded([new]) as (uploaded,):
            target, added = write_photos(self._database, collection, put, search_id, creating=True)
        self.index.after_add(target, int(not added.unchanged))
        return added

    def with_content(self, collection: str, content_hash: str) -> Photo | None:
        with suppress(NotFound), open_photos(self._database, collection) as rows:
            return with_content(rows, content_hash)
        return None

    def keep_unchanged(
        self, collection: str, search_id: str, addition: Addition, content_hash: str, caption_id: str
    ) -> Photo | None:
        """If these models have already analysed this content, apply what came with it and return it."""
        photo_id = addition.id or content_hash

        def apply(rows: PhotoRows) -> tuple[Photo, Photo]:
            stored = rows.get(photo_id)
            # A photo that was read from its preview gets this chance to have its small print read.
            is_same = (stored.content_hash, stored.caption_id) == (content_hash, caption_id)
            if not is_same or stored.text_state == "preview":
                raise NotFound("The photo must be analysed.")
            return stored, addition.applied_to(stored, is_stored=True)

        def update(rows: PhotoRows) -> Photo:
            rows.update(photo_id, photo := apply(rows)[1])
            return photo

        with suppress(NotFound):
            with open_photos(self._database, collection, search_id) as rows:
                stored, photo = apply(rows)
            if photo.version() == stored.version():  # In Python, 1 equals True.
                return photo  # Most calls change nothing, so they need not wait for a writer.
            return write_photos(self._database, collection, update, search_id)
        return None

    def edit(self, collection: str, photo_id: str, edit: Edit) -> Photo:
        def apply(rows: PhotoRows) -> Photo:
            photo = edit.applied_to(rows.get(photo_id))
            if photo.id != photo_id and rows.existing([photo.id]):
                raise Conflict(f"Another photo has the id '{photo.id}'. Delete that one first.", "id")
            rows.update(photo_id, photo)
            return photo

        return write_photos(self._database, collection, apply)

    def search(self, collection: str, search_id: str, query: Query) -> Found:
        return self.index.search(collection, search_id, query)

    def list_hits(self, collection: str, options: SearchOptions) -> Found:
        with open_photos(self._database, collection) as rows:
            return read_hits(rows, options)

    def count_undated(self, collection: str, only: Filter) -> int:
        with open_photos(self._database, collection) as rows:
            return count_undated(rows, only)

    def vocabulary(self, collection: str) -> Vocabulary:
        return Vocabulary(self._database, collection)

    def page(
        self, collection: str, order: Order, limit: int, cursor: str | None = None, only: Filter | None = None
    ) -> Page:
        with open_photos(self._database, collection) as rows:
            return read_page(rows, order, limit, cursor, only)

    def get(self, collection: str, photo_id: str) -> Photo:
        with open_photos(self._database, collection) as rows:
            return rows.get(photo_id)

    def preview(self, collection: str, photo_id: str) -> bytes:
        return self.hashed_preview(collection, photo_id)[1]

    def hashed_preview(self, collection: str, photo_id: str) -> tuple[str, bytes]:
        """Return the photo's content hash and its preview, as one transaction sees them."""
        tried = None
        while True:  # The object is erased if the photo is replaced before it is fetched.
            with open_photos(self._database, collection) as rows:
                content_hash, stored = rows.stored_preview(photo_id)
            if (jpeg := self._database.objects.load(stored)) or stored == tried:
                return content_hash, jpeg
            tried = stored

    def vector(self, collection: str, search_id: str, photo_id: str) -> Floats:
        with open_photos(self._database, collection, search_id) as rows:
            return rows.vector(photo_id)

    def dimensions(self, collection: str, search_id: str) -> int | None:
        """Return the size of the vectors, or None if there is none yet. Raise ModelMismatch as `put` does."""
        with suppress(NotFound), open_photos(self._database, collection, search_id) as rows:
            return Snapshot(rows).dimensions()
        return None

    def delete(self, collection: str, photo_id: str, expected: frozenset[str] | None = None) -> Photo:
        def delete(rows: PhotoRows) -> Photo:
            (photo := rows.get(photo_id)).check_version(expected)
            if photo.file:  # A scan that is adding this id must see that the file is now kept out.
                rows.require_alone()
            Keeper(rows).erase(photo)
            return photo

        return self._database.deleting(lambda: write_photos(self._database, collection, delete))

    def delete_photos(self, collection: str, deletion: Deletion) -> Deleted:
        """This takes many transactions."""
        return delete_photos(self._database, collection, deletion)

    def timeline(self, collection: str, only: Filter | None) -> Timeline:
        with open_photos(self._database, collection) as rows:
            return read_timeline(rows, only)

    def collection(self, name: str) -> Collection:
        with open_photos(self._database, name) as rows:
            return collection_rows.with_count(rows.connection, rows.collection)

    def collections(self) -> list[Collection]:
        with self._database.reading() as connection:
            return collection_rows.list_with_counts(connection)

    def delete_collection(self, collection: str) -> Collection:
        """This takes many transactions. The first makes the collection vanish."""

        def hide() -> Collection:
            with self._database.writing() as connection:
                return collection_rows.hide(connection, collection)

        deleted = self._database.deleting(hide)
        self.index.after_delete(collection)
        erase_hidden(self._database)
        return deleted


def _put(rows: PhotoRows, search_id: str, additions: Sequence[NewPhoto], overwrite: bool) -> list[Photo]:
    distinct, keeper, stored = list({new.photo.id: new for new in additions}.values()), Keeper(rows), []
    for start in range(0, len(distinct), _ROWS_AT_ONCE):
        stored += keeper.put(distinct[start : start + _ROWS_AT_ONCE], overwrite)
    keeper.hand_on()
    if rows.collection.search_id != search_id:  # The move to this model need not redo these photos.
        by_id = {new.photo.id: new.vector for new in distinct}
        rows.stage(search_id, {photo.id: by_id[photo.id] for photo in stored})
    return stored
