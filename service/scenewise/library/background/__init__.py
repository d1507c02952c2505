"""Slow work on stored photos, which is done while nobody is waiting for the models."""
