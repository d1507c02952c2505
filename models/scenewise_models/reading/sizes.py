"""The size at which a picture is decoded for reading."""

import math

_MAX_SHORT_SIDE = 1800
"""A page of 8-point print is legible at this width."""
_MAX_PIXELS = 32_000_000


def reading_side(size: tuple[int, int]) -> int:
    """Returns the long side. The limit is on the short one, so that a tall screenshot keeps its detail."""
    scale = min(1, _MAX_SHORT_SIDE / min(size), math.sqrt(_MAX_PIXELS / math.prod(size)))
    return round(max(size) * scale)
