"""Copies among a collection's photos are proposed by their vectors, and confirmed by their previews."""
