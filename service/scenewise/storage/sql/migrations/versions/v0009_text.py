"""Add each photo's text, and the uploads that wait to be read. Stored photos are read later."""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.column_types import KEY

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for name, default in (("text", ""), ("main_words", ""), ("text_state", "unchecked")):
        op.add_column("photos", sa.Column(name, sa.Text, nullable=False, server_default=default))
    op.create_index("photos_by_text_state", "photos", ["collection_key", "text_state", "key"])
    op.create_table(
        "unread_files",
        sa.Column("key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("file", sa.LargeBinary, nullable=False),
    )
