"""The cache and the queues in front of the models."""
