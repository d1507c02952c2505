"""Decoding picture files, and reading what a file says about itself."""
