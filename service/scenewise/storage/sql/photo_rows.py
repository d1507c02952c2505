"""Statements on a collection's photos, with their vectors, previews and postings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from typing import TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.queries import Floats
from scenewise.errors import NotFound, Raced
from scenewise.storage.objects import Stored
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.collection_rows import CollectionRow, Lock
from scenewise.storage.sql.column_types import pack_vector, unpack_vector
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.inserting import insert_rows
from scenewise.storage.sql.locks import NotAlone, draw_keys
from scenewise.storage.sql.object_rows import PREVIEW, claim, columns_for, preview_in
from scenewise.storage.sql.reposting import repost
from scenewise.storage.sql.schema import (
    photos,
    postings,
    previews,
    staged_vectors,
    unread_files,
    vectors,
)
from scenewise.storage.sql.terms import terms_of

Result = TypeVar("Result")

IN_COLLECTION = photos.c.collection_key == sa.bindparam("collection")
IS_LISTED = sa.and_(IN_COLLECTION, photos.c.id.in_(sa.bindparam("ids")))
PHOTOS = sa.select(photos.c.key, *(photos.c[field.name] for field in fields(Photo)))
_IS_PHOTO = sa.and_(IN_COLLECTION, photos.c.id == sa.bindparam("photo"))
_GET = PHOTOS.where(_IS_PHOTO)
_GET_HELD = _GET.with_for_update()
# No statement uses RETURNING, which the SQLite of RHEL 9 and Debian 11 lacks.
_KEYS = sa.select(photos.c.id, photos.c.key).where(IS_LISTED)
# Every writer takes rows in the same order, which avoids deadlocks.
_KEYS_HELD = _KEYS.order_by(photos.c.id).with_for_update()
_HOLD = sa.select(photos.c.key).where(photos.c.key.in_(sa.bindparam("keys"))).order_by(photos.c.id)
_HOLD = _HOLD.with_for_update()
_UPDATE = photos.update().where(_IS_PHOTO)
_DELETE = photos.delete().where(_IS_PHOTO)
_PREVIEW = sa.select(photos.c.content_hash, *PREVIEW).join(previews).where(_IS_PHOTO)
_UNREAD_FILE = sa.select(unread_files).join(photos).where(_IS_PHOTO)
_VECTOR = sa.select(vectors.c.vector).join(photos).where(_IS_PHOTO)
_PHOTO = TypeAdapter(Photo)


def to_photo(row: sa.Row) -> Photo:
    return _PHOTO.validate_python(row._asdict())


class _Unfetched(Exception):
    """A transaction has asked for these objects, and must be run again once they are fetched."""


class PhotoRows:
    """The photos of one collection, inside one transaction.

    A transaction that `is_shared` writes beside others. It must hold a photo's row before it changes
    anything of that photo's, and `get`, `existing` and `hold` each take the rows that they name.
    """

    def __init__(self, connection: sa.Connection, collection: CollectionRow, is_shared: bool = False) -> None:
        self.connection, self.collection, self.is_shared = connection, collection, is_shared
        self.fetched: Mapping[str, bytes] | None = None
        self.unfetched: set[str] = set()

    def execute(self, statement: sa.Executable, **parameters: object) -> sa.CursorResult:
        """Run a statement whose parameter `collection` is this collection's key."""
        return self.connection.execute(statement, {"collection": self.collection.key, **parameters})

    def require_alone(self) -> None:
        """Call this before a change that depends on photos whose rows are not held."""
        if self.is_shared:
            raise NotAlone

    def hold(self, keys: Sequence[int]) -> None:
        if self.is_shared:
            self.execute(_HOLD, keys=keys).close()

    def get(self, photo_id: str) -> Photo:
        if not self.is_shared:
            return to_photo(self._one(_GET, photo_id))
        # If the photo was replaced while this waited for its row, only another statement sees the new one.
        while (row := self.execute(_GET_HELD, photo=photo_id).first()) is None:
            self._one(_GET, photo_id)
        return to_photo(row)

    def get_listed(self, ids: Sequence[str]) -> dict[str, Photo]:
        return {row.id: to_photo(row) for row in self.execute(PHOTOS.where(IS_LISTED), ids=ids)}

    def preview(self, photo_id: str) -> bytes:
        """This is for `write_photos`. An object that it has not fetched yet is noted, and seems empty."""
        assert self.fetched is not None
        if isinstance(stored := self.stored_preview(photo_id)[1], bytes):
            return stored
        if stored not in self.fetched:
            self.unfetched.add(stored)
        return self.fetched.get(stored, b"")

    def stored_preview(self, photo_id: str) -> tuple[str, Stored]:
        """Also return the photo's content hash."""
        row = self._one(_PREVIEW, photo_id)
        return row.content_hash, preview_in(row)

    def unread_file(self, photo_id: str) -> Stored | None:
        row = self.execute(_UNREAD_FILE, photo=photo_id).first()
        return (row.object_name or row.file) if row else None

    def vector(self, photo_id: str) -> Floats:
        return unpack_vector(self._one(_VECTOR, photo_id).vector)

    def existing(self, ids: Sequence[str]) -> set[str]:
        return set(self.execute(_KEYS_HELD if self.is_shared else _KEYS, ids=ids).scalars())

    def insert(self, additions: Sequence[NewPhoto]) -> None:
        """The ids must be distinct, and new to the collection."""
        keyed = list(zip(draw_keys(self.connection, len(additions)), additions, strict=True))
        # Two writers of the same new ids then meet at the first one, and never wait for each other.
        by_id, owner = sorted(keyed, key=lambda pair: pair[1].photo.id), self.collection.key
        new_rows: dict[sa.Table, list[dict[str, object]]] = {
            photos: [{"collection_key": owner, "key": key, **vars(new.photo)} for key, new in by_id],
            vectors: [
                {"collection_key": owner, "key": key, "vector": pack_vector(new.vector)} for key, new in keyed
            ],
            previews: [
                {"key": key, **columns_for(previews.c.jpeg, new.preview, new.preview_name)}
                for key, new in keyed
            ],
            unread_files: [
                {"key": key, **columns_for(unread_files.c.file, new.unread_file, new.unread_name)}
                for key, new in keyed
                if new.unread_file
            ],
            postings: [
                {"collection_key": owner, "term": term, "key": key}
                for key, new in keyed
                for term in terms_of(new.photo)
            ],
        }
        for table, rows in new_rows.items():
            insert_rows(self.connection, table, rows)
        names = (name for new in additions for name in (new.preview_name, new.unread_name))
        claim(self.connection, list(filter(None, names)))

    def update(self, photo_id: str, photo: Photo) -> None:
        key = self.execute(_KEYS, ids=[photo_id]).one().key
        self.execute(_UPDATE, photo=photo_id, **vars(photo))
        repost(self.connection, {(self.collection.key, key): photo})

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

    def _one(self, statement: sa.Executable, photo_id: str) -> sa.Row:
        if (row := self.execute(statement, photo=photo_id).first()) is None:
            name = self.collection.name
            raise NotFound(f"The collection '{name}' has no photo with the id '{photo_id}'.", "id")
        return row


@contextmanager
def open_photos(
    database: Database, collection: str, search_id: str | None = None, *, writing: bool = False
) -> Iterator[PhotoRows]:
    """Begin a transaction on a collection. A given `search_id` must be the collection's own.

    A writer waits for the others to finish, and then has the collection alone.
    """
    with database.writing() if writing else database.reading() as connection:
        found = collection_rows.find(connection, collection, search_id, lock="alone" if writing else None)
        yield PhotoRows(connection, found)


def write_photos(
    database: Database,
    collection: str,
    change: Callable[[PhotoRows], Result],
    search_id: str | None = None,
    *,
    creating: bool = False,
    alone: bool = False,
) -> Result:
    """Run `change` in a transaction beside other writers. With `creating`, the collection need not exist.

    If it loses a race or raises NotAlone, it is rolled back and run again with the collection alone, where
    neither can happen. It is also run again if it asks for previews that are in a bucket. They are fetched
    in between, while no lock is held.
    """
    fetched: dict[str, bytes] = {}

    def attempt(lock: Lock) -> Result:
        while True:
            try:
                return transact(lock)
            except _Unfetched as missed:
                fetched.update(zip(missed.args, database.objects.load_all(missed.args), strict=True))

    def transact(lock: Lock) -> Result:
        with database.writing() as connection:
            if creating and search_id:
                found = collection_rows.lock_or_create(connection, collection, search_id, lock)
            else:
                found = collection_rows.find(connection, collection, search_id, lock=lock)
            (rows := PhotoRows(connection, found, lock == "shared")).fetched = fetched
            try:
                return change(rows)
            finally:
                if rows.unfetched:
                    raise _Unfetched(*rows.unfetched)

    if not alone and database.allows_shared_writes():
        with suppress(NotAlone, Raced):
            return attempt("shared")
    return attempt("alone")
