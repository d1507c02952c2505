"""The `fast` detector as it is served. `networks.detector` is its network."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from scenewise_models.pictures.decoding import PIXELS_ONLY
from scenewise_models.runtime.graphs import Array, Graph
from scenewise_models.scene.regions import Detections


class FastDetector:
    side = PIXELS_ONLY
    identity: str | None = None

    def __init__(self, graph: Graph, names: Sequence[str]) -> None:
        self._graph, self.names = graph, names

    def __call__(self, images: Sequence[Image], tokens: Array, pooled: NDArray[np.float32]) -> Detections:
        return Detections(*self._graph(tokens=tokens, pooled=pooled))
