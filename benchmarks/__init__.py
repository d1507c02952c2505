"""These benchmarks time scenewise and its peers on one machine. See `python -m benchmarks --help`."""

import scenewise_models  # noqa: F401  This turns telemetry off before a peer's library is imported.
