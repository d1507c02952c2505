"""What users can do with their collections, whichever interface they come through."""
