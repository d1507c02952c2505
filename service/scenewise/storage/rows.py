"""Reading and writing the rows of a collection and its photos, inside a caller's transaction."""

from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import TypeAdapter

from scenewise.checks import check_name
from scenewise.errors import ModelMismatch, NotFound
from scenewise.storage import terms
from scenewise.storage.column_types import stored_vector
from scenewise.storage.records import NewPhoto, Photo
from scenewise.storage.schema import collections, photos, postings, previews, vectors

_PHOTO = TypeAdapter(Photo)
_FIND = collections.select().where(collections.c.name == sa.bindparam("name"))
_LOCK = _FIND.with_for_update()
IN_COLLECTION = photos.c.collection_key == sa.bindparam("collection")
IS_PHOTO = sa.and_(IN_COLLECTION, photos.c.id == sa.bindparam("photo"))
PHOTOS = sa.select(photos.c.key, *(photos.c[field.name] for field in fields(Photo)))
GET = PHOTOS.where(IS_PHOTO)


class Owner(NamedTuple):
    """A row of `collections`."""

    key: int
    name: str
    search_id: str
    generation: int


def find_owner(
    connection: sa.Connection, name: str, search_id: str | None = None, *, lock: bool = False
) -> Owner:
    """Every writer takes the lock first, and holds it to the end of its transaction."""
    row = connection.execute(_LOCK if lock else _FIND, {"name": name}).first()
    if row is None:
        raise NotFound(f"There is no collection named '{name}'. Adding a photo creates it.", "name")
    if search_id not in (None, row.search_id):
        raise ModelMismatch(
            f"The collection '{name}' holds vectors of the search model {row.search_id}, not {search_id}. "
            f"Use the weights that made it, or move it to these with: scenewise reindex {name}",
            "name",
        )
    return Owner(*row)


def all_owners(connection: sa.Connection) -> list[Owner]:
    return [Owner(*row) for row in connection.execute(collections.select().order_by(collections.c.name))]


def chosen_owners(connection: sa.Connection, names: Sequence[str]) -> list[Owner]:
    """With no names, all. A database with none is most likely the wrong one."""
    owners = [find_owner(connection, check_name(name)) for name in dict.fromkeys(names)]
    if not (owners := owners or all_owners(connection)):
        raise NotFound("The database holds no collection. Check --data-dir or --database-url.")
    return owners


def photo_row(connection: sa.Connection, statement: sa.Executable, owner: Owner, photo_id: str) -> sa.Row:
    """`statement` is limited by IS_PHOTO."""
    row = connection.execute(statement, {"collection": owner.key, "photo": photo_id}).first()
    if row is None:
        raise NotFound(f"The collection '{owner.name}' has no photo with the id '{photo_id}'.", "id")
    return row


def to_photo(row: sa.Row) -> Photo:
    return _PHOTO.validate_python(row._asdict())


def insert_photos(connection: sa.Connection, owner: Owner, additions: Sequence[NewPhoto]) -> None:
    """Their ids are distinct, and new to the collection."""
    added = connection.execute(
        photos.insert().returning(photos.c.id, photos.c.key),
        [{"collection_key": owner.key, **vars(new.photo)} for new in additions],
    )
    keys = {row.id: row.key for row in added}
    keyed = {keys[new.photo.id]: new for new in additions}
    connection.execute(
        vectors.insert(),
        [
            {"key": key, "collection_key": owner.key, "vector": stored_vector(new.vector)}
            for key, new in keyed.items()
        ],
    )
    connection.execute(previews.insert(), [{"key": key, "jpeg": new.preview} for key, new in keyed.items()])
    _post(connection, owner, {key: new.photo for key, new in keyed.items()})


def update_photo(connection: sa.Connection, owner: Owner, key: int, photo: Photo) -> None:
    connection.execute(photos.update().where(photos.c.key == key), vars(photo))
    connection.execute(postings.delete().where(postings.c.key == key))
    _post(connection, owner, {key: photo})


def _post(connection: sa.Connection, owner: Owner, keyed: dict[int, Photo]) -> None:
    connection.execute(
        postings.insert(),
        [
            {"collection_key": owner.key, "term": term, "key": key}
            for key, photo in keyed.items()
            for term in _terms_of(photo)
        ],
    )


def _terms_of(photo: Photo) -> set[bytes]:
    metadata = list(terms.leaves("metadata", photo.metadata))
    labels = [("objects", found.label) for found in photo.objects]
    dates = [("taken", photo.taken)] if photo.taken else []
    values = [*metadata, *labels, *dates, ("caption_edited", photo.caption_edited)]
    texts = [photo.id, *(str(value) for _, value in metadata if type(value) in (str, int))]
    written = terms.words(" ".join([*texts, photo.caption] if photo.caption_edited else texts))
    return {
        *(terms.value_term(field, value) for field, value in values),
        *(terms.word_term(word, by_person=word in written) for word in written | terms.words(photo.caption)),
    }
