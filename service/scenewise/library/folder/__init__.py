"""Indexing of the pictures under a folder."""
