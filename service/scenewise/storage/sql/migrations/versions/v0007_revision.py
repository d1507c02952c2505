"""Count the changes to each collection's photos."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("collections", sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"))
