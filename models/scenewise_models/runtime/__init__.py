"""ONNX Runtime and torch behind one interface. Nothing here knows a model."""
