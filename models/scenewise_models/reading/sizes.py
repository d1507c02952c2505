"""The size at which a picture is decoded for reading."""

import math

_KEPT_PIXELS = 9_000_000
"""A 4K screenshot and a page scanned at 300 dpi are read as they are."""
_SHORT_SIDE, _MAX_PIXELS = 1500, 32_000_000


def reading_side(size: tuple[int, int]) -> int:
    """Returns the long side. The limit is on the short one, so that a tall screenshot keeps its detail."""
    if math.prod(size) <= _KEPT_PIXELS:
        return max(size)
    return round(max(size) * min(1, _SHORT_SIDE / min(size), math.sqrt(_MAX_PIXELS / math.prod(size))))
