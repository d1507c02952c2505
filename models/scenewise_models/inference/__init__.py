"""The heads as they are served, from the backbone's outputs to scenes and vectors. Nothing imports torch."""
