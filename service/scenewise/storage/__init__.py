"""The storage of collections. `sql` holds the data, and `search` holds indexes that are derived from it."""
