"""The detectors, which all feed the same heads."""
