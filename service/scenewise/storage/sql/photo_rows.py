"""Statements on a collection's photos, with their vectors, previews and postings."""

from collections.abc import Iterator, Sequence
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
from scenewise.storage.sql.schema import photos, postings, previews, vectors
from scenewise.storage.sql.terms import terms_of

IN_COLLECTION = photos.c.collection_key == sa.bindparam("collection")
IS_LISTED = sa.and_(IN_COLLECTION, photos.c.id.in_(sa.bindparam("ids")))
PHOTOS = sa.select(photos.c.key, *(photos.c[field.name] for field in fields(Photo)))
_IS_PHOTO = sa.and_(IN_COLLECTION, photos.c.id == sa.bindparam("photo"))
_GET = PHOTOS.where(_IS_PHOTO)
_INSERT = photos.insert().returning(photos.c.id, photos.c.key)
_UPDATE = photos.update().where(_IS_PHOTO).returning(photos.c.key)
_DELETE = photos.delete().where(_IS_PHOTO).returning(*PHOTOS.selected_columns)
_PREVIEW = sa.select(previews.c.jpeg).join(photos).where(_IS_PHOTO)
_VECTOR = sa.select(vectors.c.vector).join(photos).where(_IS_PHOTO)
_WHOLE_AFTER = (
    PHOTOS.add_columns(vectors.c.vector, previews.c.jpeg)
    .select_from(photos.join(vectors).join(previews))
    .where(IN_COLLECTION, photos.c.key > sa.bindparam("after"))
    .order_by(photos.c.key)
    .limit(200)
)
_PHOTO = TypeAdapter(Photo)


def to_photo(row: sa.Row) -> Photo:
    return _PHOTO.validate_python(row._asdict())


class PhotoRows:
    """The photos of one collection, inside one transaction."""

    def __init__(self, connection: sa.Connection, collection: CollectionRow) -> None:
        self.connection, self.collection = connection, collection

    def execute(self, statement: sa.Executable, **parameters: object) -> sa.CursorResult:
        """Run a statement whose parameter `collection` is this collection's key."""
        return self.connection.execute(statement, {"collection": self.collection.key, **parameters})

    def get(self, photo_id: str) -> Photo:
        return to_photo(self._one(_GET, photo_id))

    def get_listed(self, ids: Sequence[str]) -> dict[str, Photo]:
        return {row.id: to_photo(row) for row in self.execute(PHOTOS.where(IS_LISTED), ids=ids)}

    def preview(self, photo_id: str) -> bytes:
        return self._one(_PREVIEW, photo_id).jpeg

    def vector(self, photo_id: str) -> Floats:
        return unpack_vector(self._one(_VECTOR, photo_id).vector)

    def existing(self, ids: Sequence[str]) -> set[str]:
        return set(self.execute(sa.select(photos.c.id).where(IS_LISTED), ids=ids).scalars())

    def read_all(self) -> Iterator[NewPhoto]:
        """Yield every photo with its vector and preview, oldest first."""
        after = 0
        while rows := self.execute(_WHOLE_AFTER, after=after).all():
            yield from (NewPhoto(to_photo(row), unpack_vector(row.vector), row.jpeg) for row in rows)
            after = rows[-1].key

    def insert(self, additions: Sequence[NewPhoto]) -> None:
        """The ids must be distinct, and new to the collection."""
        execute, parent = self.connection.execute, {"collection_key": self.collection.key}
        inserted = execute(_INSERT, [parent | vars(new.photo) for new in additions])
        keys = {row.id: row.key for row in inserted}
        keyed = [(keys[new.photo.id], new) for new in additions]
        packed = [{**parent, "key": key, "vector": pack_vector(new.vector)} for key, new in keyed]
        execute(vectors.insert(), packed)
        execute(previews.insert(), [{"key": key, "jpeg": new.preview} for key, new in keyed])
        self._add_postings({key: new.photo for key, new in keyed})

    def update(self, photo_id: str, photo: Photo) -> None:
        key = self.execute(_UPDATE, photo=photo_id, **vars(photo)).scalar_one()
        self.connection.execute(postings.delete().where(postings.c.key == key))
        self._add_postings({key: photo})

    def rename(self, photo_id: str, new_id: str) -> None:
        """This leaves the postings as they are, so an `update` must follow."""
        self.execute(_UPDATE, photo=photo_id, id=new_id).one()

    def delete(self, photo_id: str) -> Photo:
        return to_photo(self._one(_DELETE, photo_id))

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
