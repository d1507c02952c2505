"""A search is interpreted, embedded and then answered by the store."""
