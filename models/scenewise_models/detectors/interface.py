"""What every detector takes and gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from scenewise_models.results import DetectedObject
from scenewise_models.runtime.graphs import Resident

MOST_DETECTIONS = 100


@dataclass(frozen=True)
class Detections:
    """Each picture's, best first. Padding has score 0."""

    boxes: NDArray[np.float32]
    """[B, N, 4]: x1, y1, x2, y2 as fractions of the picture."""
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]
    """[B, N]: indexes into `names`."""
    names: Sequence[str]

    @classmethod
    def best(cls, pictures: Iterable[tuple[NDArray, NDArray, NDArray]], names: Sequence[str]) -> Self:
        """From each picture's boxes, scores and labels, of any number and in any order."""
        found = list(pictures)
        shape = len(found), MOST_DETECTIONS
        best = cls(
            np.zeros((*shape, 4), np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.int64), names
        )
        for row, (boxes, scores, labels) in enumerate(found):
            order = np.argsort(-scores, kind="stable")[:MOST_DETECTIONS]
            best.boxes[row, : len(order)] = boxes[order].clip(0, 1)
            best.scores[row, : len(order)] = scores[order]
            best.labels[row, : len(order)] = labels[order]
        return best

    def rows(self, chosen: slice) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen], self.labels[chosen], self.names)

    def objects(
        self, row: int, chosen: NDArray[np.bool_], size: tuple[int, int]
    ) -> tuple[DetectedObject, ...]:
        """The `chosen` ones of picture `row`, named, and in the pixels of that width and height."""
        boxes = self.boxes[row, chosen] * np.tile(size, 2)
        return tuple(
            DetectedObject(self.names[label], float(score), tuple(box.tolist()))
            for label, score, box in zip(
                self.labels[row, chosen], self.scores[row, chosen], boxes, strict=True
            )
        )


class Detector(Protocol):
    """Thread-safe. Batch-mates change a result only by rounding."""

    names: Sequence[str]
    side: int
    """The long side beyond which a picture shows it nothing more."""
    identity: str | None
    """What it adds to the model ids. None where it is one of the trained weights, which they cover."""

    def __call__(self, images: Sequence[Image], tokens: Resident, pooled: NDArray[np.float32]) -> Detections:
        """It reads either the upright RGB pictures, or the backbone's outputs for them."""
