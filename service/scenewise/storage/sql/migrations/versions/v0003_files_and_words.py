"""Record a photo's file apart from its metadata, and add the tables of set-aside words and excluded files."""

import sqlalchemy as sa
from alembic import op

from scenewise.domain.files import FileRecord
from scenewise.storage.sql.column_types import CODE_POINT_TEXT, KEY
from scenewise.storage.sql.terms import value_term

revision = "0003"
down_revision = "0002"

_photos = sa.table(
    "photos",
    *map(sa.column, ("key", "collection_key", "id", "content_hash")),
    *(sa.column(name, sa.JSON) for name in ("metadata", "file")),
)
_postings = sa.table("postings", *map(sa.column, ("collection_key", "term", "key")))
_SET = _photos.update().where(_photos.c.key == sa.bindparam("photo"))
_AFTER = _photos.select().where(_photos.c.key > sa.bindparam("after")).order_by(_photos.c.key).limit(1000)


def _collection_key(*, primary: bool) -> sa.Column[int]:
    parent = sa.ForeignKey("collections.key", ondelete="CASCADE")
    return sa.Column("collection_key", KEY, parent, nullable=False, primary_key=primary)


def upgrade() -> None:
    op.add_column("photos", sa.Column("file", sa.JSON))
    op.add_column("photos", sa.Column("missing", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "set_aside",
        sa.Column("number", KEY, primary_key=True),
        _collection_key(primary=False),
        sa.Column("id", CODE_POINT_TEXT, nullable=False),
        sa.Column("caption", sa.Text),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("since", sa.Text, nullable=False),
        sa.Column("from_file", sa.Boolean, nullable=False),
        sa.Column("content_hash", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("taken", sa.Text),
        sa.Column("tone", sa.BigInteger),
        sa.Column("preview", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    for column in ("number", "id", "content_hash", "tone"):
        op.create_index(f"set_aside_by_{column}", "set_aside", ["collection_key", column])
    op.create_table(
        "exclusions",
        _collection_key(primary=True),
        sa.Column("id", CODE_POINT_TEXT, primary_key=True),
        sa.Column("content_hash", sa.Text, nullable=False),
        sa.Column("file", sa.JSON, nullable=False),
    )

    connection, after = op.get_bind(), 0
    while rows := connection.execute(_AFTER, {"after": after}).all():
        after, files, postings = rows[-1].key, [], []
        for row in rows:
            terms = [value_term("content_hash", row.content_hash), value_term("missing", False)]
            if file := FileRecord.in_metadata(row.id, row.metadata):
                files.append({"photo": row.key, "file": file})
                terms.append(value_term("tone", None))
            postings += [
                {"collection_key": row.collection_key, "term": term, "key": row.key} for term in terms
            ]
        connection.execute(_postings.insert(), postings)
        if files:
            connection.execute(_SET, files)
