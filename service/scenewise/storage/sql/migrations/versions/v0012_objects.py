"""Let previews and the copies of uploads be objects in a bucket.

Triggers note the object of each deleted row, so it is erased whichever process or cascade deleted that row.
"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_NOTE = "INSERT INTO loose_objects (name, due) VALUES (old.object_name, 0);"
_FUNCTION = f"""
    CREATE FUNCTION loosen_object() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN {_NOTE} RETURN NULL; END $$
"""


def upgrade() -> None:
    op.create_table(
        "preview_bucket",
        sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("held_until", sa.Double, nullable=False),
    )
    op.create_table(
        "loose_objects",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("due", sa.Double, nullable=False),
        sa.Index("loose_objects_by_due", "due"),
    )
    action = f"BEGIN {_NOTE} END"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(_FUNCTION)
        action = "EXECUTE FUNCTION loosen_object()"
    for table in ("previews", "unread_files"):
        op.add_column(table, sa.Column("object_name", sa.Text))
        op.execute(
            f"CREATE TRIGGER loosen_{table} AFTER DELETE ON {table} FOR EACH ROW "
            f"WHEN (old.object_name IS NOT NULL) {action}"
        )
