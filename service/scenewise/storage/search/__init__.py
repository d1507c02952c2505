"""Vector search. This package builds no SQL: it reads the database through `sql.snapshot`."""
