"""Statements on a collection's photos, with their vectors, previews and postings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields

import sqlalchemy as sa
from pydantic import TypeAdapter

from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.queries import Floats
from scenewise.errors import NotFound
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.column_types import pack_vector, unpack_vector
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.reposting import repost
from scenewise.storage.sql.schema import (
    collections,
    photos,
    postings,
    previews,
    staged_vectors,
    unread_files,
    vectors,
)
from scenewise.storage.sql.terms import terms_of

IN_COLLECTION = photos.c.collection_key == sa.bindparam("collection")
IS_LISTED = sa.and_(IN_COLLECTION, photos.c.id.in_(sa.bindparam("ids")))
PHOTOS = sa.select(photos.c.key, *(photos.c[field.name] for field in fields(Photo)))
_IS_PHOTO = sa.and_(IN_COLLECTION, photos.c.id == sa.bindparam("photo"))
_GET = PHOTOS.where(_IS_PHOTO)
# No statement uses RETURNING, which the SQLite of RHEL 9 and Debian 11 lacks.
_KEYS = sa.select(photos.c.id, photos.c.key).where(IS_LISTED)
_UPDATE = photos.update().where(_IS_PHOTO)
_DELETE = photos.delete().where(_IS_PHOTO)
_PREVIEW = sa.select(photos.c.content_hash, previews.c.jpeg).join(previews).where(_IS_PHOTO)
_UNREAD_FILE = sa.select(unread_files.c.file).join(photos).where(_IS_PHOTO)
_VECTOR = sa.select(vectors.c.vector).join(photos).where(_IS_PHOTO)
_REVISE = collections.update().where(collections.c.key == sa.bindparam("collection"))
_REVISE = _REVISE.values(revision=collections.c.revision + 1)
_PHOTO = TypeAdapter(Photo)


def to_photo(row: sa.Row) -> Photo:
    return _PHOTO.validate_python(row._asdict())


class PhotoRows:
    """The photos of one collection, inside one transaction."""

    def __init__(self, connection: sa.Connection, collection: CollectionRow) -> None:
        self.connection, self.collection = connection, collection
        self._is_revised = False

    def execute(self, statement: sa.Executable, **parameters: object) -> sa.CursorResult:
        """Run a statement whose parameter `collection` is this collection's key."""
        return self.connection.execute(statement, {"collection": self.collection.key, **parameters})

    def note_change(self) -> None:
        """Give the collection a new version. Any statement that changes what a photo shows needs this."""
        if not self._is_revised:
            self.execute(_REVISE)
            self._is_revised = True

    def get(self, photo_id: str) -> Photo:
        return to_photo(self._one(_GET, photo_id))

    def get_listed(self, ids: Sequence[str]) -> dict[str, Photo]:
        return {row.id: to_photo(row) for row in self.execute(PHOTOS.where(IS_LISTED), ids=ids)}

    def preview(self, photo_id: str) -> bytes:
        return self._one(_PREVIEW, photo_id).jpeg

    def hashed_preview(self, photo_id: str) -> tuple[str, bytes]:
        content_hash, jpeg = self._one(_PREVIEW, photo_id)
        return content_hash, jpeg

    def unread_file(self, photo_id: str) -> bytes | None:
        return self.execute(_UNREAD_FILE, photo=photo_id).scalar()

    def vector(self, photo_id: str) -> Floats:
        return unpack_vector(self._one(_VECTOR, photo_id).vector)

    def existing(self, ids: Sequence[str]) -> set[str]:
        return set(self.execute(_KEYS, ids=ids).scalars())

    def insert(self, additions: Sequence[NewPhoto]) -> None:
        """The ids must be distinct, and new to the collection."""
        execute, parent = self.connection.execute, {"collection_key": self.collection.key}
        execute(photos.insert(), [parent | vars(new.photo) for new in additions])
        keys = {row.id: row.key for row in self.execute(_KEYS, ids=[new.photo.id for new in additions])}
        keyed = [(keys[new.photo.id], new) for new in additions]
        packed = [{**parent, "key": key, "vector": pack_vector(new.vector)} for key, new in keyed]
        execute(vectors.insert(), packed)
        execute(previews.insert(), [{"key": key, "jpeg": new.preview} for key, new in keyed])
        if unread := [{"key": key, "file": new.unread_file} for key, new in keyed if new.unread_file]:
            execute(unread_files.insert(), unread)
        self._add_postings({key: new.photo for key, new in keyed})
        self.note_change()

    def update(self, photo_id: str, photo: Photo) -> None:
        key = self.execute(_KEYS, ids=[photo_id]).one().key
        self.execute(_UPDATE, photo=photo_id, **vars(photo))
        repost(self.connection, {(self.collection.key, key): photo})
        self.note_change()

    def stage(self, search_id: str, by_id: Mapping[str, Floats]) -> None:
        """Keep another model's vectors of these photos, until the collection moves to that model."""
        for row in self.execute(_KEYS, ids=list(by_id)).all():
            staged = {"key": row.key, "search_id": search_id}
            self.connection.execute(staged_vectors.delete().filter_by(**staged))
            self.connection.execute(staged_vectors.insert(), staged | {"vector": pack_vector(by_id[row.id])})

    def rename(self, photo_id: str, new_id: str) -> None:
        """This leaves the postings as they are, so an `update` must follow."""
        self.execute(_UPDATE, photo=photo_id, id=new_id)

    def delete(self, photo_id: str) -> None:
        self.execute(_DELETE, photo=photo_id)
        self.note_change()

    def _one(self, statement: sa.Executable, photo_id: str) -> sa.Row:
        if (row := self.execute(statement, photo=photo_id).first()) is None:
            name = self.collection.name
            raise NotFound(f"The collection '{name}' has no photo with the id '{photo_id}'.", "id")
        return row

    def _add_postings(self, keyed: dict[int, Photo]) -> None:
        rows = [
            {"collection_key": self.collection.key, "term": term, "key": key}
            for key, photo in keyed.items()
            for term in terms_of(photo)
        ]
        self.connection.execute(postings.insert(), rows)


@contextmanager
def open_photos(
    database: Database, collection: str, search_id: str | None = None, *, writing: bool = False
) -> Iterator[PhotoRows]:
    """Begin a transaction on a collection. A given `search_id` must be the collection's own."""
    with database.writing() if writing else database.reading() as connection:
        yield PhotoRows(connection, collection_rows.find(connection, collection, search_id, lock=writing))
