"""Regions, and the two graphs that relate them."""
