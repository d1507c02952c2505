"""What a picture shows, by name, and what kind of picture it is. Both come from the backbone's one pass."""
