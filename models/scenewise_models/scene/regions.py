"""Boxes and regions, as NumPy arrays in serving and as tensors in the networks.

A box is x1, y1, x2, y2 as fractions of the picture. Rows are in order of confidence, and padding comes
last, with a score of 0.
"""

from typing import NamedTuple

from scenewise_models.runtime.graphs import Array


class Detections(NamedTuple):
    boxes: Array  # [B, N, 4]
    scores: Array  # [B, N]
    labels: Array  # [B, N]


class Regions(NamedTuple):
    """What both papers reason over. Region 0 is the whole picture."""

    features: Array  # [B, R, BACKBONE_WIDTH], standardised
    boxes: Array  # [B, R, 4]
    scores: Array  # [B, R]
    labels: Array  # [B, R]

    @property
    def present(self) -> Array:
        return self.scores > 0
