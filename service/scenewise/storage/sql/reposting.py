"""Stored photos' postings are brought up to date, after an edit or after a change to `terms.py`."""

from collections.abc import Mapping

import sqlalchemy as sa
from pydantic import TypeAdapter

from scenewise.domain.photos import Photo
from scenewise.storage.sql.schema import photos, postings
from scenewise.storage.sql.terms import terms_of

_COLUMNS = ("collection_key", "key", "term")
_POSTED = sa.select(*postings.c[_COLUMNS]).where(postings.c.key.in_(sa.bindparam("keys")))
_DELETE = postings.delete().where(*(postings.c[name] == sa.bindparam(name) for name in _COLUMNS))
_AT_ONCE = 1000


def repost(connection: sa.Connection, keyed: Mapping[tuple[int, int], Photo]) -> None:
    """Each photo is given under its collection's key and its own. Only changes are written."""
    held = set(map(tuple, connection.execute(_POSTED, {"keys": [key for _, key in keyed]}).all()))
    due = {(*keys, term) for keys, photo in keyed.items() for term in terms_of(photo)}
    for statement, rows in ((_DELETE, held - due), (postings.insert(), due - held)):
        if rows:
            connection.execute(statement, [dict(zip(_COLUMNS, row, strict=True)) for row in rows])


def repost_all(connection: sa.Connection, *only: sa.ColumnElement[bool]) -> None:
    """A migration calls this. It reads only the columns that exist, since later migrations add more."""
    columns = [photos.c[column["name"]] for column in sa.inspect(connection).get_columns("photos")]
    later = sa.select(*columns).where(photos.c.key > sa.bindparam("after"), *only).order_by(photos.c.key)
    parse, after = TypeAdapter(Photo).validate_python, 0
    while rows := connection.execute(later.limit(_AT_ONCE), {"after": after}).all():
        repost(connection, {(row.collection_key, row.key): parse(row._asdict()) for row in rows})
        after = rows[-1].key
