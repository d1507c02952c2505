"""Statements that account for every object in the previews' bucket, so that no crash can leave one behind.

From before its upload until it is erased, an object's name is either in a photo's row or in `loose_objects`.
Triggers put it back there whenever such a row is deleted.
"""

import time
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from scenewise.errors import BucketRefused, Unavailable
from scenewise.storage.objects import Stored
from scenewise.storage.sql.schema import loose_objects, preview_bucket, previews, unread_files

PREVIEW = previews.c["jpeg", "object_name"]
CONTENTS = (previews.c.jpeg, unread_files.c.file)
"""Each of these columns is empty in a row that names an object."""
_IS_LISTED = loose_objects.c.name.in_(sa.bindparam("names"))
_IS_CONDEMNED = loose_objects.c.due == 0
_CLAIM = loose_objects.delete().where(_IS_LISTED, ~_IS_CONDEMNED)
_RECORD_URL = sa.text("INSERT INTO preview_bucket VALUES (1, :url, 0) ON CONFLICT (key) DO NOTHING")


def preview_in(row: sa.Row) -> Stored:
    return row.object_name or row.jpeg


def columns_for(content: sa.Column, data: bytes, name: str | None) -> dict[str, object]:
    return {content.name: b"" if name else data, "object_name": name}


def recorded_url(connection: sa.Connection) -> str | None:
    return connection.execute(sa.select(preview_bucket.c.url)).scalar()


def record_url(connection: sa.Connection, url: str | None) -> None:
    connection.execute(preview_bucket.update().values(url=url) if url else preview_bucket.delete())


def newest_name(connection: sa.Connection) -> str | None:
    named = sa.select(previews.c.object_name).where(previews.c.object_name.is_not(None))
    return connection.execute(named.order_by(previews.c.key.desc()).limit(1)).scalar()


def reserve(connection: sa.Connection, url: str, names: Sequence[str], due: float) -> None:
    """These names may now be uploaded. Those that no row has claimed when they are due are erased."""
    connection.execute(_RECORD_URL, {"url": url})
    if (recorded := recorded_url(connection)) != url:
        raise BucketRefused(f"Another process keeps the previews in {recorded}. Give all one --preview-url.")
    connection.execute(loose_objects.insert(), [{"name": name, "due": due} for name in names])


def claim(connection: sa.Connection, names: Sequence[str]) -> None:
    """Call this in the transaction that puts the names into rows."""
    if names and connection.execute(_CLAIM, {"names": names}).rowcount < len(names):
        raise Unavailable("The preview was erased before its photo could be stored. Try again.")


def loose_among(connection: sa.Connection, names: Sequence[str]) -> Sequence[str]:
    return (
        connection.execute(sa.select(loose_objects.c.name).where(_IS_LISTED), {"names": names})
        .scalars()
        .all()
    )


def condemn(connection: sa.Connection, names: Sequence[str]) -> None:
    """No row can claim these any more. Any that a row has claimed is left alone."""
    connection.execute(loose_objects.update().where(_IS_LISTED).values(due=0), {"names": names})


def forget(connection: sa.Connection, names: Sequence[str]) -> None:
    connection.execute(loose_objects.delete().where(_IS_LISTED), {"names": names})


def overdue(connection: sa.Connection, limit: int) -> Sequence[str]:
    is_overdue = sa.and_(loose_objects.c.due > 0, loose_objects.c.due < time.time())
    return connection.execute(sa.select(loose_objects.c.name).where(is_overdue).limit(limit)).scalars().all()


def condemned(connection: sa.Connection, limit: int) -> Sequence[str]:
    is_free = ~sa.exists().where(preview_bucket.c.held_until > time.time())
    wanted = sa.select(loose_objects.c.name).where(_IS_CONDEMNED, is_free).limit(limit)
    return connection.execute(wanted).scalars().all()


def hold(connection: sa.Connection, until: float) -> None:
    """Let nothing be erased until then."""
    connection.execute(preview_bucket.update().values(held_until=until))


def inline_after(connection: sa.Connection, content: sa.Column, key: int, limit: int) -> dict[int, bytes]:
    """Return the bytes that the database itself holds in the next rows, by their keys."""
    row = content.table.c
    wanted = sa.select(row.key, content).where(row.key > key, sa.func.length(content) > 0)
    return dict(connection.execute(wanted.order_by(row.key).limit(limit)).all())


def move_out(connection: sa.Connection, content: sa.Column, names: Mapping[int, str]) -> int:
    """Exchange these keys' bytes for objects, and count them. Rows that are being deleted are left out."""
    row = content.table.c
    wanted = sa.select(row.key).where(row.key.in_(names), row.object_name.is_(None))
    if keys := connection.execute(wanted.with_for_update(skip_locked=True)).scalars().all():
        claim(connection, [names[key] for key in keys])
        changes = [{"photo": key, **columns_for(content, b"", names[key])} for key in keys]
        connection.execute(content.table.update().where(row.key == sa.bindparam("photo")), changes)
    return len(keys)
