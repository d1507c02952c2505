"""Brings a database to the present schema."""

from pathlib import Path

import sqlalchemy as sa

_MIGRATIONS = Path(__file__).with_name("migrations")


class NewerSchema(Exception):
    """The database has had a migration that this version lacks."""


def migrate(connection: sa.Connection) -> None:
    if _is_current(connection):  # Alembic is slow to import, and few starts need it.
        return
    import alembic.command
    import alembic.config
    import alembic.util

    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", "scenewise.storage.sql:migrations")
    try:
        alembic.command.upgrade(config, "head")
    except alembic.util.CommandError as error:
        raise NewerSchema from error


def _is_current(connection: sa.Connection) -> bool:
    """A migration's file is named for its revision, as v0009_text.py is for 0009."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    latest = max(path.name[1:5] for path in _MIGRATIONS.glob("versions/v*.py"))
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == latest
