"""A cropped picture is located in the whole one: coarsely by sliding it over, then exactly by Gauss-Newton.

The second step is Lucas and Kanade's image registration, with the box's four edges as its parameters.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

Box = NDArray[np.float64]
"""The left, top, right and bottom of a part, in shares of the whole picture's width and height."""
WHOLE: Box = np.array([0.0, 0.0, 1.0, 1.0])

_SCALES = 0.93 ** np.arange(10)
"""These are the part's sizes, as shares of the largest that would fit. The smallest is about a half."""
_SLIDING_SIDE, _ROUGH_SIDE, _FINE_SIDE, _STEPS = 12, 20, 96, 4
_MAX_SLIDING_MISFIT, _MAX_MISFIT = 0.6, 0.25
"""A fit is given up once its RMS error is more than this share of the part's own standard deviation."""


def cells(image: Image.Image, size: tuple[int, int], box: Box = WHOLE) -> NDArray[np.float32]:
    """Average a box of the picture into this many columns and rows."""
    left, top, right, bottom = box * (image.size * 2)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom)), np.float32)


def locate(whole: Image.Image, part: Image.Image) -> Box | None:
    """Both are grey thumbnails. Return roughly where the part fits best, unless it fits nowhere."""
    box = _slide(whole, part)
    return None if box is None else _fit(whole, cells(part, _grid(part, _ROUGH_SIDE)), box)


def refine(whole: Image.Image, part: Image.Image, rough: Box) -> Box | None:
    """Both are grey previews. Return the box to a fraction of a pixel, unless the part does not fit."""
    box = _fit(whole, cells(part, _grid(part, _FINE_SIDE // 2)), rough)
    return None if box is None else _fit(whole, cells(part, _grid(part, _FINE_SIDE)), box)


def _grid(image: Image.Image, side: int) -> tuple[int, int]:
    """Return a size of the picture's shape that has about `side` squared cells."""
    stretch = np.clip((image.width / image.height) ** 0.5, 1 / 3, 3)
    return round(side * stretch), round(side / stretch)


def _slide(whole: Image.Image, part: Image.Image) -> Box | None:
    pattern = cells(part, size := _grid(part, _SLIDING_SIDE))
    shares = np.divide(part.size, whole.size)
    if (shares := shares / shares.max()).min() < _SCALES[-1] / 2:
        return None
    least, best = (_MAX_SLIDING_MISFIT * pattern.std()) ** 2, None
    for scale in _SCALES:
        columns, rows = np.round(size / (scale * shares)).astype(int).tolist()
        windows = sliding_window_view(cells(whole, (columns, rows)), pattern.shape)
        errors = np.square(windows - pattern).mean(axis=(2, 3))
        top, left = np.unravel_index(errors.argmin(), errors.shape)
        if errors[top, left] < least:
            least = errors[top, left]
            best = np.array([left, top, left + size[0], top + size[1]]) / (columns, rows, columns, rows)
    return best


def _fit(whole: Image.Image, pattern: NDArray[np.float32], box: Box) -> Box | None:
    rows, columns = pattern.shape
    down, across = np.gradient(pattern, 1 / rows, 1 / columns)
    x, y = (np.arange(columns) + 0.5) / columns, (np.arange(rows)[:, None] + 0.5) / rows
    slopes = np.stack([across * (1 - x), down * (1 - y), across * x, down * y]).reshape(4, -1)
    inverse = np.linalg.pinv(slopes @ slopes.T)
    for _ in range(_STEPS):
        error = (pattern - cells(whole, (columns, rows), box)).ravel()
        box = np.clip(box + inverse @ (slopes @ error) * np.tile(box[2:] - box[:2], 2), 0, 1)
        if (box[2:] - box[:2]).min() < _SCALES[-1] / 4:
            return None
    return box if np.sqrt(np.mean(error**2)) <= _MAX_MISFIT * pattern.std() else None
