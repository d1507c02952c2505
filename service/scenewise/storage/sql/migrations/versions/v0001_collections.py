"""Create the tables of collections, photos, vectors, previews and postings."""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.column_types import CODE_POINT_TEXT, KEY, VECTOR

revision = "0001"
down_revision = None


def _photo_key() -> sa.Column[int]:
    return sa.Column("key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.create_table(
        "collections",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("name", CODE_POINT_TEXT, nullable=False, unique=True),
        sa.Column("search_id", sa.Text, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "photos",
        sa.Column("key", KEY, primary_key=True),
        sa.Column(
            "collection_key", KEY, sa.ForeignKey("collections.key", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("id", CODE_POINT_TEXT, nullable=False),
        sa.Column("content_hash", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("caption", sa.Text, nullable=False),
        sa.Column("model_caption", sa.Text),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("caption_id", sa.Text, nullable=False),
        sa.Column("objects", sa.JSON, nullable=False),
        sa.Column("relations", sa.JSON, nullable=False),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.UniqueConstraint("collection_key", "id"),
        sqlite_autoincrement=True,
    )
    op.create_index("photos_by_age", "photos", ["collection_key", "key"])
    op.create_index("photos_by_confidence", "photos", ["collection_key", "confidence", "key"])
    op.create_table(
        "vectors",
        _photo_key(),
        sa.Column("collection_key", KEY, nullable=False),
        sa.Column("vector", VECTOR, nullable=False),
    )
    op.create_index("vectors_by_collection", "vectors", ["collection_key", "key"])
    op.create_table("previews", _photo_key(), sa.Column("jpeg", sa.LargeBinary, nullable=False))
    op.create_table(
        "staged_vectors",
        _photo_key(),
        sa.Column("search_id", sa.Text, primary_key=True),
        sa.Column("vector", VECTOR, nullable=False),
    )
    op.create_table(
        "postings",
        sa.Column("collection_key", KEY, primary_key=True),
        sa.Column("term", sa.LargeBinary, primary_key=True),
        _photo_key(),
        sqlite_with_rowid=False,
    )
    op.create_index("postings_by_photo", "postings", ["key"])
