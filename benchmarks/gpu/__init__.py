"""Checks a GPU machine: its results against the CPU's, then its speed."""
