"""Add the tables of attempts at slow work and of caption models, and an index of photos by caption model."""

import sqlalchemy as sa
from alembic import op

from scenewise.storage.sql.column_types import KEY

revision = "0006"
down_revision = "0005"

_SHIPPED = (
    "272db975d2323b19",
    "11b7a6512d1991b1",
    "92de67160bb7404e",
    "476bedfb8a94f32a",
    "3ad1ab178d753918",
)
"""The caption ids of version 0.1.0: with its own detector, and with DETR at 320, 416, 512 and 608 pixels."""


def upgrade() -> None:
    op.create_table(
        "attempts",
        sa.Column("key", KEY, sa.ForeignKey("photos.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("work", sa.Text, primary_key=True),
        sa.Column("collection_key", KEY, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("due", sa.Double, nullable=False),
        sa.Column("error", sa.Text),
    )
    op.create_index("attempts_by_due", "attempts", ["collection_key", "work", "due"])
    caption_models = op.create_table(
        "caption_models",
        sa.Column("caption_id", sa.Text, primary_key=True),
        sa.Column("weights", sa.Text, nullable=False),
        sa.Column("has_names", sa.Boolean, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
    )
    shipped = {"weights": "", "has_names": False, "since": 0}
    op.bulk_insert(caption_models, [shipped | {"caption_id": caption_id} for caption_id in _SHIPPED])
    op.create_index("photos_by_caption_model", "photos", ["collection_key", "caption_id", "key"])
