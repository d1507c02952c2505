"""Indexing on a Ray cluster, and into Parquet files."""
