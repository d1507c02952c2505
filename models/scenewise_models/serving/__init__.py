"""The backbone and the heads as the engine runs them, on any runtime."""
