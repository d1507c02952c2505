"""A new user's first hour, timed."""
