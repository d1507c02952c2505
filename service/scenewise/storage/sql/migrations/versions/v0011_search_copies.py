"""Add the record of each collection's copy in Milvus, and of the photos that have changed since.

Triggers note the changes, so no writer needs to know that there is a copy.
"""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.column_types import KEY

revision = "0011"
down_revision = "0010"

_EVENTS = [
    ("photos", "insert", "new"),
    ("photos", "update", "new"),
    ("photos", "delete", "old"),
    ("vectors", "update", "new"),
]
_IN_SQLITE = """
    CREATE TRIGGER note_{table}_{event} AFTER {event} ON {table}
    WHEN {row}.collection_key IN (SELECT collection_key FROM search_copies) BEGIN
        INSERT INTO search_changes (collection_key, key) VALUES ({row}.collection_key, {row}.key);
    END
"""
_FUNCTION_IN_POSTGRESQL = """
    CREATE FUNCTION note_changes() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
        INSERT INTO search_changes (collection_key, key)
        SELECT collection_key, key FROM changed JOIN search_copies USING (collection_key);
        RETURN NULL;
    END $$
"""
_IN_POSTGRESQL = """
    CREATE TRIGGER note_{table}_{event} AFTER {event} ON {table} REFERENCING {row} TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION note_changes()
"""


def upgrade() -> None:
    op.create_table(
        "search_copies",
        sa.Column("collection_key", KEY, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("centre", sa.LargeBinary, nullable=False),
        *(
            sa.Column(name, sa.BigInteger, nullable=False)
            for name in ("first_size", "copied_key", "last_key", "turn", "finished_turn")
        ),
        sa.Column("claimed_until", sa.Double, nullable=False),
    )
    op.create_table(
        "search_changes",
        sa.Column("number", KEY, primary_key=True),
        sa.Column(
            "collection_key", KEY, sa.ForeignKey("collections.key", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("key", KEY, nullable=False),
        sa.Column("due", sa.Double, nullable=False, server_default="0"),
        sqlite_autoincrement=True,
    )
    op.create_index("search_changes_by_due", "search_changes", ["collection_key", "due", "number"])
    if is_postgresql := op.get_bind().dialect.name == "postgresql":
        op.execute(_FUNCTION_IN_POSTGRESQL)
    for table, event, row in _EVENTS:
        op.execute(
            (_IN_POSTGRESQL if is_postgresql else _IN_SQLITE).format(table=table, event=event, row=row)
        )
