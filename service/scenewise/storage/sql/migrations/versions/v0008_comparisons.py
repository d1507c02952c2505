"""Add the table of comparisons, by which duplicates are found."""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.column_types import KEY

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "comparisons",
        sa.Column("key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("other_key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("collection_key", KEY, nullable=False),
        sa.Column("relation", sa.Text),
        sa.Column("codes", sa.LargeBinary, nullable=False),
    )
    op.create_index("comparisons_by_other", "comparisons", ["other_key"])
    op.create_index("comparisons_by_relation", "comparisons", ["collection_key", "relation"])
