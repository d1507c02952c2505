"""The `detr` detector as it is served; `detr_network` is its network.

Pictures are squashed to a square, where DETR's authors keep their shape and pad. That scores as well for
the same number of pixels, and no batch-mate's padding can change a result.
"""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from scenewise_models.detectors import detr_source
from scenewise_models.detectors.interface import Detections
from scenewise_models.runtime.graphs import Graph, Resident

TOP_SCORE = 0.65
"""A score is TOP_SCORE * probability ** 2. That is `fast`'s scale, which the heads and floors expect."""


class Detr:
    def __init__(self, graph: Graph, side: int) -> None:
        self._graph, self.side = graph, side
        self.names: Sequence[str] = json.loads((detr_source.SHIPPED / detr_source.CLASSES).read_bytes())
        self.identity: str | None = f"detr {detr_source.DETR.revision} {side} {TOP_SCORE}"

    def __call__(self, images: Sequence[Image], tokens: Resident, pooled: NDArray[np.float32]) -> Detections:
        squares = [image.resize((self.side, self.side), Resampling.BILINEAR) for image in images]
        found = self._graph(pixels=np.array(squares))
        scores, labels = TOP_SCORE * found["probabilities"].max(-1) ** 2, found["probabilities"].argmax(-1)
        return Detections.best(zip(found["boxes"], scores, labels, strict=True), self.names)
