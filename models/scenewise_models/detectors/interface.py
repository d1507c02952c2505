"""What every detector takes and gives."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from scenewise_models.results import DetectedObject
from scenewise_models.runtime.graphs import Array
from scenewise_models.scene.regions import Detections

MOST_DETECTIONS = 100


class Detector(Protocol):
    """A detector is thread-safe, and the other pictures of a batch change a result only by rounding."""

    names: Sequence[str]
    """The detections' labels index these."""
    side: int
    """The long side beyond which a picture shows it nothing more."""
    identity: str | None
    """What it adds to the model ids. It is None for one of the trained heads, which they already cover."""

    def __call__(self, images: Sequence[Image], tokens: Array, pooled: NDArray[np.float32]) -> Detections:
        """It reads either the upright RGB pictures, or the backbone's outputs for them."""


def best_detections(pictures: Iterable[tuple[NDArray, NDArray, NDArray]]) -> Detections:
    """Sorts and pads each picture's boxes, scores and labels, of which there may be any number."""
    found = list(pictures)
    shape = len(found), MOST_DETECTIONS
    best = Detections(
        np.zeros((*shape, 4), np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.int64)
    )
    for row, (boxes, scores, labels) in enumerate(found):
        order = np.argsort(-scores, kind="stable")[:MOST_DETECTIONS]
        best.boxes[row, : len(order)] = boxes[order].clip(0, 1)
        best.scores[row, : len(order)] = scores[order]
        best.labels[row, : len(order)] = labels[order]
    return best


def named_objects(
    found: Detections, names: Sequence[str], size: tuple[int, int]
) -> tuple[DetectedObject, ...]:
    """Takes one picture's detections, and gives their boxes in the pixels of that width and height."""
    boxes = (found.boxes * [*size, *size]).tolist()
    return tuple(
        DetectedObject(names[label], score, tuple(box), names[label])
        for box, score, label in zip(boxes, found.scores.tolist(), found.labels.tolist(), strict=True)
    )
