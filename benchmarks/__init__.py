"""These benchmarks time scenewise and its peers on one machine. See `python -m benchmarks --help`."""
