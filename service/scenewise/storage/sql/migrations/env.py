"""Alembic's entry point. `Database` passes in a connection, so all migrations run in one transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
