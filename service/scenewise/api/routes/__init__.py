"""A route parses its request, calls the library or the pipeline, and shapes the reply."""
