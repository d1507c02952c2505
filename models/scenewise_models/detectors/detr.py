"""The `detr` detector as it is served. `networks.detr` is its network.

Pictures are squashed to a square, where DETR's authors keep their shape and pad. That scores as well for
the same number of pixels, and no padding for the rest of a batch can change a result.
"""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from scenewise_models.compiling.detr import DETR, DETR_CLASSES
from scenewise_models.detectors.interface import best_detections
from scenewise_models.runtime.graphs import Array, Graph
from scenewise_models.scene.regions import Detections

TOP_SCORE = 0.65
"""A score is TOP_SCORE * probability ** 2. That is `fast`'s scale, which the heads and floors expect."""


class Detr:
    def __init__(self, graph: Graph, side: int) -> None:
        self._graph, self.side = graph, side
        self.names: Sequence[str] = json.loads(DETR_CLASSES.read_bytes())
        self.identity: str | None = f"detr {DETR.revision} {side} {TOP_SCORE}"

    def __call__(self, images: Sequence[Image], tokens: Array, pooled: NDArray[np.float32]) -> Detections:
        squares = [image.resize((self.side, self.side), Resampling.BILINEAR) for image in images]
        probabilities, boxes = self._graph(pixels=np.array(squares))
        scores, labels = TOP_SCORE * probabilities.max(-1) ** 2, probabilities.argmax(-1)
        return best_detections(zip(boxes, scores, labels, strict=True))
