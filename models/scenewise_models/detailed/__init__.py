"""Detailed captions: SmolVLM writes, held to what the backbone and the reader found."""
