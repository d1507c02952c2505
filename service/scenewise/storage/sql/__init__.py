"""Every SQL statement, for SQLite and PostgreSQL. This package knows nothing about search indexes."""
