"""Exporting networks as ONNX graphs, filling in their weights, and caching the result."""
