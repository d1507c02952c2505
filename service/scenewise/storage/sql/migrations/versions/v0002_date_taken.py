"""Add the date taken. For a folder's photos, it is copied from the metadata that `index` wrote."""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.terms import value_term

revision = "0002"
down_revision = "0001"

_photos = sa.table(
    "photos", *map(sa.column, ("key", "collection_key", "taken")), sa.column("metadata", sa.JSON)
)
_postings = sa.table("postings", *map(sa.column, ("collection_key", "term", "key")))
_SET = _photos.update().where(_photos.c.key == sa.bindparam("photo"))
_AFTER = _photos.select().where(_photos.c.key > sa.bindparam("after")).order_by(_photos.c.key).limit(1000)


def upgrade() -> None:
    op.add_column("photos", sa.Column("taken", sa.Text))
    connection, after = op.get_bind(), 0
    while rows := connection.execute(_AFTER, {"after": after}).all():
        after = rows[-1].key
        dated = [
            (row, taken)
            for row in rows
            if "file_stamp" in row.metadata and isinstance(taken := row.metadata.get("taken"), str)
        ]
        if dated:
            connection.execute(_SET, [{"photo": row.key, "taken": taken} for row, taken in dated])
            connection.execute(
                _postings.insert(),
                [
                    {"collection_key": row.collection_key, "term": value_term("taken", taken), "key": row.key}
                    for row, taken in dated
                ],
            )
