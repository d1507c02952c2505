"""Add each photo's tags and kind. A stored photo has neither until its caption is renewed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("photos", sa.Column("tags", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("photos", sa.Column("kind", sa.Text))
