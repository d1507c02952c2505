"""A cropped picture is located in the whole one: roughly by sliding it over, then exactly by Gauss-Newton.

The second step is Lucas and Kanade's image registration, with the box's four edges as its parameters.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box = NDArray[np.float64]
"""The left, top, right and bottom of a part, in shares of the whole picture's width and height."""
Cells = NDArray[np.float32]
WHOLE: Box = np.array([0.0, 0.0, 1.0, 1.0])
SKETCH_SIDE = 32
"""A sketch is a grey picture that is squashed to this many cells a side."""

_SCALES = 0.93 ** np.arange(10)
"""These are the part's sizes, as shares of the largest that would fit. The smallest is about a half."""
_PLACES, _SLIDING_SIDE, _LENGTHS = 9, 8, 100
"""The part slides to this many places on each axis, in this many cells, and its sides are in hundredths."""
_STEPS, _LEAST_SHARE = 4, 0.2
_MAX_SLIDING_MISFIT, _MAX_MISFIT = 0.5, 0.25
"""A fit is given up once its RMS error is more than this share of the part's own standard deviation."""


def cells(image: Image.Image, size: tuple[int, int], box: Box = WHOLE) -> Cells:
    """Average a box of the picture into this many columns and rows."""
    left, top, right, bottom = box * (image.size * 2)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom)), np.float32)


def slide(whole: Cells, part: Cells, stretch: float) -> Box | None:
    """Return roughly where one sketch fits in another. `stretch` is its aspect ratio over the whole's."""
    shares = np.outer(_SCALES, (stretch, 1)) / max(stretch, 1)
    if not len(shares := shares[shares.min(axis=1) >= _LEAST_SHARE]):
        return None
    filters = _filters()
    across, down = filters[np.round(shares.T * _LENGTHS).astype(int)]
    pattern = filters[-1, :_SLIDING_SIDE] @ part @ filters[-1, :_SLIDING_SIDE].T
    errors = np.square(down @ whole @ across.mT - np.tile(pattern, (_PLACES, _PLACES)))
    means = np.repeat(np.eye(_PLACES, dtype=np.float32), _SLIDING_SIDE, axis=1) / _SLIDING_SIDE
    misfits = means @ errors @ means.T
    scale, row, column = np.unravel_index(misfits.argmin(), misfits.shape)
    if misfits[scale, row, column] >= _MAX_SLIDING_MISFIT**2 * pattern.var():
        return None
    corner = (1 - shares[scale]) * (column, row) / (_PLACES - 1)
    return np.r_[corner, corner + shares[scale]]


@cache
def _filters() -> Cells:
    """For each length, return the weights [places x cells, sketch side] that average a line into cells."""
    lengths = np.arange(_LENGTHS + 1)[:, None, None, None].clip(_LEAST_SHARE * _LENGTHS) / _LENGTHS
    starts = (1 - lengths) * np.linspace(0, 1, _PLACES)[:, None, None]
    centres = starts + lengths * (np.arange(_SLIDING_SIDE)[:, None] + 0.5) / _SLIDING_SIDE
    distances = abs((np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE - centres)
    weights = (1 - distances * _SLIDING_SIDE / lengths).clip(0).reshape(_LENGTHS + 1, -1, SKETCH_SIDE)
    return (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)


def refine(whole: Image.Image, part: Image.Image, box: Box | None, sides: tuple[int, ...]) -> Box | None:
    """Improve the box on grids of about these many cells a side. Return None if the part does not fit."""
    stretch = np.clip((part.width / part.height) ** 0.5, 1 / 3, 3)
    for side in sides:
        if box is not None:
            box = _fit(whole, cells(part, (round(side * stretch), round(side / stretch))), box)
    return box


def _fit(whole: Image.Image, pattern: Cells, box: Box) -> Box | None:
    rows, columns = pattern.shape
    down, across = np.gradient(pattern, 1 / rows, 1 / columns)
    x, y = (np.arange(columns) + 0.5) / columns, (np.arange(rows)[:, None] + 0.5) / rows
    slopes = np.stack([across * (1 - x), down * (1 - y), across * x, down * y]).reshape(4, -1)
    inverse = np.linalg.pinv(slopes @ slopes.T)
    for _ in range(_STEPS):
        error = (pattern - cells(whole, (columns, rows), box)).ravel()
        box = np.clip(box + inverse @ (slopes @ error) * np.tile(box[2:] - box[:2], 2), 0, 1)
        if (box[2:] - box[:2]).min() < _LEAST_SHARE / 2:
            return None
    return box if np.sqrt(np.mean(error**2)) <= _MAX_MISFIT * pattern.std() else None
