"""Add what a photo's file says of it, and split every photo's words by the present rules."""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.reposting import repost_all

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name, kind in (
        ("place", sa.JSON),
        ("title", sa.Text),
        ("description", sa.Text),
        ("rating", sa.Integer),
    ):
        op.add_column("photos", sa.Column(name, kind()))
    for name in ("keywords", "people"):
        op.add_column("photos", sa.Column(name, sa.JSON, nullable=False, server_default="[]"))
    op.create_index("photos_by_date", "photos", ["collection_key", "taken", "key"])
    repost_all(op.get_bind())
