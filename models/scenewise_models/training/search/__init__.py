"""Training the search models."""
