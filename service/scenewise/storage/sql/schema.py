"""The current tables. A change here needs a new migration in migrations/versions."""

import sqlalchemy as sa

from scenewise.storage.sql.column_types import CODE_POINT_TEXT, KEY, VECTOR

tables = sa.MetaData()


def _collection_key() -> sa.Column[int]:
    owner = sa.ForeignKey("collections.key", ondelete="CASCADE")
    return sa.Column("collection_key", KEY, owner, primary_key=True)


def _photo_key() -> sa.Column[int]:
    return sa.Column("key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True)


collections = sa.Table(
    "collections",
    tables,
    sa.Column("key", KEY, primary_key=True),
    sa.Column("name", CODE_POINT_TEXT, nullable=False, unique=True),
    sa.Column("search_id", sa.Text, nullable=False),
    # The generation rises when all the vectors are exchanged, which invalidates every index of them.
    sa.Column("generation", sa.Integer, nullable=False),
    sqlite_autoincrement=True,
)

# A key is never reused. On PostgreSQL, keys may be committed out of order: see `locks.settled_key`.
photos = sa.Table(
    "photos",
    tables,
    sa.Column("key", KEY, primary_key=True),
    sa.Column("collection_key", KEY, sa.ForeignKey("collections.key", ondelete="CASCADE"), nullable=False),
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
    sa.Column("tags", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("kind", sa.Text),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.Column("taken", sa.Text),
    sa.Column("file", sa.JSON(none_as_null=True)),
    sa.Column("missing", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("place", sa.JSON(none_as_null=True)),
    sa.Column("title", sa.Text),
    sa.Column("description", sa.Text),
    sa.Column("keywords", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("people", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("rating", sa.Integer),
    sa.Column("text", sa.Text, nullable=False, server_default=""),
    sa.Column("main_words", sa.Text, nullable=False, server_default=""),
    sa.Column("text_state", sa.Text, nullable=False, server_default="unchecked"),
    sa.UniqueConstraint("collection_key", "id"),
    sa.Index("photos_by_age", "collection_key", "key"),
    sa.Index("photos_by_confidence", "collection_key", "confidence", "key"),
    sa.Index("photos_by_date", "collection_key", "taken", "key"),
    sa.Index("photos_by_caption_model", "collection_key", "caption_id", "key"),
    sa.Index("photos_by_text_state", "collection_key", "text_state", "key"),
    sqlite_autoincrement=True,
)

# Triggers on `photos` keep the next two tables, and migration 0010 has their text. Each writer takes a slot
# that no other is using, so none waits for a row. A collection's figure is the sum over its slots.
photo_counts = sa.Table(
    "photo_counts",
    tables,
    _collection_key(),
    sa.Column("slot", sa.Integer, primary_key=True),
    sa.Column("photos", sa.BigInteger, nullable=False),
    # This rises whenever a photo is added, changed or deleted.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("file_revision", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The month of an undated photo is empty.
month_counts = sa.Table(
    "month_counts",
    tables,
    _collection_key(),
    sa.Column("month", sa.Text, primary_key=True),
    sa.Column("slot", sa.Integer, primary_key=True),
    sa.Column("photos", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Vectors and previews have tables of their own, so that reading all the vectors reads nothing else.
vectors = sa.Table(
    "vectors",
    tables,
    _photo_key(),
    sa.Column("collection_key", KEY, nullable=False),
    sa.Column("vector", VECTOR, nullable=False),
    sa.Index("vectors_by_collection", "collection_key", "key"),
)

previews = sa.Table(
    "previews",
    tables,
    _photo_key(),
    sa.Column("jpeg", sa.LargeBinary, nullable=False),
    sa.Column("object_name", sa.Text),  # If this is set, the bytes are in a bucket.
)

# A copy of an upload waits here until its text is read, because a preview is too small for that.
unread_files = sa.Table(
    "unread_files",
    tables,
    _photo_key(),
    sa.Column("file", sa.LargeBinary, nullable=False),
    sa.Column("object_name", sa.Text),
)

# Its one row says where those objects are. None is erased before `held_until`, since an export is running.
preview_bucket = sa.Table(
    "preview_bucket",
    tables,
    sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("held_until", sa.Double, nullable=False),
)

# No row names these objects. One that is due at 0 is to be erased, and any other is reserved for an upload.
loose_objects = sa.Table(
    "loose_objects",
    tables,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("due", sa.Double, nullable=False),
    sa.Index("loose_objects_by_due", "due"),
)

# Another model's vectors wait here until every photo of their collection has one.
staged_vectors = sa.Table(
    "staged_vectors",
    tables,
    _photo_key(),
    sa.Column("search_id", sa.Text, primary_key=True),
    sa.Column("vector", VECTOR, nullable=False),
)

# Slow work leaves a photo alone until `due`, because a process has claimed it or because it has failed.
attempts = sa.Table(
    "attempts",
    tables,
    _photo_key(),
    sa.Column("work", sa.Text, primary_key=True),
    sa.Column("collection_key", KEY, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("due", sa.Double, nullable=False),
    sa.Column("error", sa.Text),
    sa.Index("attempts_by_due", "collection_key", "work", "due"),
)

# A photo that has been compared has a row for each earlier photo of the same picture, or else one that names
# itself and has no relation. If all those earlier photos are deleted, it is therefore compared again.
comparisons = sa.Table(
    "comparisons",
    tables,
    _photo_key(),
    sa.Column("other_key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("collection_key", KEY, nullable=False),
    sa.Column("relation", sa.Text),
    sa.Column("codes", sa.LargeBinary, nullable=False),
    sa.Index("comparisons_by_other", "other_key"),
    sa.Index("comparisons_by_relation", "collection_key", "relation"),
)

caption_models = sa.Table(
    "caption_models",
    tables,
    sa.Column("caption_id", sa.Text, primary_key=True),
    sa.Column("weights", sa.Text, nullable=False),
    sa.Column("has_names", sa.Boolean, nullable=False),
    sa.Column("since", sa.Double, nullable=False),
)

# This is an inverted index of each photo's words and filterable values, as `terms.py` encodes them.
postings = sa.Table(
    "postings",
    tables,
    sa.Column("collection_key", KEY, primary_key=True),
    sa.Column("term", sa.LargeBinary, primary_key=True),
    _photo_key(),
    sa.Index("postings_by_photo", "key"),
    sqlite_with_rowid=False,
)

# A person's words wait here while no photo shows them. The preview is how their picture is recognised.
set_aside = sa.Table(
    "set_aside",
    tables,
    sa.Column("number", KEY, primary_key=True),
    sa.Column("collection_key", KEY, sa.ForeignKey("collections.key", ondelete="CASCADE"), nullable=False),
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
    *(
        sa.Index(f"set_aside_by_{by}", "collection_key", by)
        for by in ("number", "id", "content_hash", "tone")
    ),
    sqlite_autoincrement=True,
)

# A user deleted these files' photos, so scans leave them out.
exclusions = sa.Table(
    "exclusions",
    tables,
    _collection_key(),
    sa.Column("id", CODE_POINT_TEXT, primary_key=True),
    sa.Column("content_hash", sa.Text, nullable=False),
    sa.Column("file", sa.JSON, nullable=False),
)

# `copy_rows.Copy` describes the columns. A row outlives its collection, until the copy has been dropped too.
search_copies = sa.Table(
    "search_copies",
    tables,
    sa.Column("collection_key", KEY, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("centre", sa.LargeBinary, nullable=False),
    *(
        sa.Column(name, sa.BigInteger, nullable=False)
        for name in ("first_size", "copied_key", "last_key", "turn", "finished_turn")
    ),
    sa.Column("claimed_until", sa.Double, nullable=False),
)

# Triggers add a row whenever a photo is added, changed or deleted in a collection that has a copy. `due` is
# 0, until the photo is found to be gone. It is then the time at which the photo is to leave the copy.
search_changes = sa.Table(
    "search_changes",
    tables,
    sa.Column("number", KEY, primary_key=True),
    sa.Column("collection_key", KEY, sa.ForeignKey("collections.key", ondelete="CASCADE"), nullable=False),
    sa.Column("key", KEY, nullable=False),
    sa.Column("due", sa.Double, nullable=False, server_default="0"),
    sa.Index("search_changes_by_due", "collection_key", "due", "number"),
    sqlite_autoincrement=True,
)
