"""GCN-LSTM's spatial graph (Yao et al. 2018, section 3.2).

For the ordered pair (i, j) the class is
    1                          where i contains j,
    2                          where j contains i,
    3                          else where IoU > 0.5,
    ceil(theta / 45 deg) + 3   else where the centres are closer than half the diagonal,
    0 (no edge)                otherwise.
Theta runs anticlockwise from i to j, with y up, in (0, 360].

The paper leaves two ties open. Equal boxes contain each other, so they get the symmetric class 3;
so do crossing boxes with one centre, which have no angle.
"""

import numpy as np
from numpy.typing import NDArray

SPATIAL_CLASSES = 11
CONTAINS, INSIDE, OVERLAPS = 1, 2, 3
_HALF_DIAGONAL = np.sqrt(2) / 2


def pairwise_iou(first: NDArray, second: NDArray) -> NDArray:
    """[..., n, 4] and [..., m, 4] corner boxes -> [..., n, m]."""
    a, b = first[..., :, None, :], second[..., None, :, :]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    total = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared / np.maximum(total - shared, 1e-12)


def spatial_graph(boxes: NDArray, present: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Boxes [..., R, 4] as x1, y1, x2, y2 in [0, 1], y down; present [..., R] -> classes [..., R, R]."""
    i, j = boxes[..., :, None, :], boxes[..., None, :, :]
    contains = ((i[..., :2] <= j[..., :2]) & (i[..., 2:] >= j[..., 2:])).all(-1)
    inside = np.swapaxes(contains, -1, -2)

    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    right = centres[..., None, :, 0] - centres[..., :, None, 0]
    up = centres[..., :, None, 1] - centres[..., None, :, 1]
    distance = np.hypot(right, up)

    classes = (_sector(right, up) + 3) * (distance < _HALF_DIAGONAL)
    classes[(pairwise_iou(boxes, boxes) > 0.5) | (distance == 0)] = OVERLAPS
    classes[inside & ~contains], classes[contains & ~inside] = INSIDE, CONTAINS
    return classes * distinct_pairs(present)


def distinct_pairs(present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[..., R] -> [..., R, R]: true where i and j are both present and differ."""
    return present[..., :, None] & present[..., None, :] & ~np.eye(present.shape[-1], dtype=bool)


def _sector(right: NDArray, up: NDArray) -> NDArray[np.int64]:
    """Finds ceil(theta / 45 deg) by comparisons. Rounding could give opposite edges unmatched sectors."""
    past_half_turn = (up < 0) | ((up == 0) & (right > 0))
    x, y = np.where(past_half_turn, -right, right), np.where(past_half_turn, -up, up)
    return 1 + 4 * past_half_turn + (y > x) + (x < 0) + (y < -x)
