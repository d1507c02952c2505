"""Training, validating and calibrating the caption models."""
