"""Keep each collection's counts and revision in rows that writers do not share.

Triggers keep them, so they stay true while replicas of an earlier version write, as in a rolling upgrade.
Moved files also gain a posting, and PostgreSQL stops compressing previews.
"""

import sqlite3

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.column_types import KEY
from scenewise.storage.sql.reposting import repost_all

revision = "0010"
down_revision = "0009"

_MONTH = "coalesce(substr({row}.taken, 1, 7), '')"
_CHANGE = (
    f"SELECT {{row}}.collection_key AS owner, {_MONTH} AS month, {{step}} AS step, "
    "CASE WHEN {row}.file IS NULL THEN 0 ELSE {step} END AS file_step"
)
# An update counts as the old row's going and the new row's coming.
_STEPS = {"insert": {"new": 1}, "delete": {"old": -1}, "update": {"old": -1, "new": 1}}
# The photos of a collection that is itself being deleted have no counts to keep.
_COUNT = """
    INSERT INTO photo_counts (collection_key, slot, photos, revision, file_revision)
    SELECT owner, {slot}, sum(step), 1, abs(sum(file_step)) FROM ({changes}) AS changes
    WHERE EXISTS (SELECT 1 FROM collections WHERE key = owner) GROUP BY owner
    ON CONFLICT (collection_key, slot) DO UPDATE SET
        photos = photo_counts.photos + excluded.photos,
        revision = photo_counts.revision + 1,
        file_revision = photo_counts.file_revision + excluded.file_revision;
    INSERT INTO month_counts (collection_key, month, slot, photos)
    SELECT owner, month, {slot}, sum(step) FROM ({changes}) AS changes
    WHERE EXISTS (SELECT 1 FROM collections WHERE key = owner) GROUP BY owner, month HAVING sum(step) <> 0
    ON CONFLICT (collection_key, month, slot) DO UPDATE SET photos = month_counts.photos + excluded.photos;
"""
_IN_SQLITE = "CREATE TRIGGER count_{event} AFTER {event} ON photos BEGIN {count} END"
_IN_POSTGRESQL = """
    CREATE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    DECLARE
        collection integer := (SELECT owner & 2147483647 FROM ({changes}) AS changes LIMIT 1);
        free_slot integer := 0;
    BEGIN
        WHILE NOT pg_try_advisory_xact_lock(collection, free_slot) LOOP
            free_slot := free_slot + 1;
        END LOOP;
        {count}
        RETURN NULL;
    END $$;
    CREATE TRIGGER count_{event} AFTER {event} ON photos REFERENCING {tables}
    FOR EACH STATEMENT EXECUTE FUNCTION count_{event}()
"""


def _collection_key() -> sa.Column[int]:
    owner = sa.ForeignKey("collections.key", ondelete="CASCADE")
    return sa.Column("collection_key", KEY, owner, primary_key=True)


def upgrade() -> None:
    is_postgresql = op.get_bind().dialect.name == "postgresql"
    if is_postgresql:  # No photo may arrive between the counting and the triggers.
        op.execute("LOCK TABLE collections, photos IN ACCESS EXCLUSIVE MODE")
    op.create_table(
        "photo_counts",
        _collection_key(),
        sa.Column("slot", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("photos", "revision", "file_revision")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "month_counts",
        _collection_key(),
        sa.Column("month", sa.Text, primary_key=True),
        sa.Column("slot", sa.Integer, primary_key=True),
        sa.Column("photos", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute(
        f"INSERT INTO month_counts SELECT collection_key, {_MONTH.format(row='photos')}, 0, count(*) "
        "FROM photos GROUP BY 1, 2"
    )
    op.execute(
        "INSERT INTO photo_counts SELECT key, 0, "
        "(SELECT coalesce(sum(photos), 0) FROM month_counts WHERE collection_key = key), revision, 0 "
        "FROM collections"
    )
    if is_postgresql or sqlite3.sqlite_version_info >= (3, 35):  # An older SQLite keeps the column, unused.
        op.execute("ALTER TABLE collections DROP COLUMN revision")
    repost_all(op.get_bind(), sa.cast(sa.column("file"), sa.Text).contains('"moved_from":"'))
    if is_postgresql:  # Trying to compress a JPEG takes longer than storing it.
        op.execute("ALTER TABLE previews ALTER jpeg SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE unread_files ALTER file SET STORAGE EXTERNAL")
    for event, steps in _STEPS.items():
        op.execute((_postgresql_trigger if is_postgresql else _sqlite_trigger)(event, steps))


def _sqlite_trigger(event: str, steps: dict[str, int]) -> str:
    changes = " UNION ALL ".join(_CHANGE.format(row=row, step=step) for row, step in steps.items())
    return _IN_SQLITE.format(event=event, count=_COUNT.format(changes=changes, slot=0))


def _postgresql_trigger(event: str, steps: dict[str, int]) -> str:
    changes = " UNION ALL ".join(
        _CHANGE.format(row=f"{row}_rows", step=step) + f" FROM {row}_rows" for row, step in steps.items()
    )
    tables = " ".join(f"{row} TABLE AS {row}_rows" for row in steps)
    count = _COUNT.format(changes=changes, slot="free_slot")
    return _IN_POSTGRESQL.format(event=event, changes=changes, count=count, tables=tables)
