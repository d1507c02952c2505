"""Scenes: the regions and graphs that the caption and search models train on, computed once and cached."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.networks.boxes import area, take
from scenewise_models.networks.detector import Detector
from scenewise_models.networks.head_functions import regions_function, relations_function
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.runtime.graphs import on_host
from scenewise_models.runtime.torch_runtime import torch_graph
from scenewise_models.scene.regions import Detections, Regions
from scenewise_models.scene.scene_graphs import SceneBuilder, SceneGraphs
from scenewise_models.training.core.augment import jitter
from scenewise_models.training.core.features import PhotoFeatures
from scenewise_models.training.core.targets import Objects

_WINDOW = (0.8, 1.0)
"""Mild, and with no colour change: the caption must stay true."""


class Scenes(NamedTuple):
    """Row `view * photos + n` is a view of photo n. For photoless rows, the first two fields have width 0."""

    pooled: Tensor  # [N, BACKBONE_WIDTH], unit
    features: Tensor
    boxes: Tensor
    scores: Tensor
    labels: Tensor
    semantic: Tensor  # [N, R, R]
    spatial: Tensor  # [N, R, R]

    def rows(self, chosen: Tensor | slice) -> "Scenes":
        """Selects rows, and widens the compact stored types."""
        fields = (field[chosen] for field in self)
        return Scenes(*(field.float() if field.is_floating_point() else field.long() for field in fields))

    def on_host(self) -> SceneGraphs:
        """Returns them as serving holds them, but for what only a list of objects needs."""
        regions, none = Regions(*map(on_host, self.regions)), np.empty(0, np.float32)
        return SceneGraphs(regions, regions.present, none, on_host(self.semantic), on_host(self.spatial))

    @property
    def regions(self) -> Regions:
        return Regions(self.features, self.boxes, self.scores, self.labels)

    @property
    def graphs(self) -> dict[str, Tensor]:
        return {"semantic": self.semantic, "spatial": self.spatial}


class SceneReader:
    """Builds scenes with the served code, from networks that training holds in memory."""

    def __init__(
        self, detector: Detector, pooler: RegionPooler, relations: RelationClassifier, object_floor: float
    ) -> None:
        self.detector, self.pooler, self.relations = detector, pooler, relations
        self.device = relations.none_shift.device
        functions = regions_function(pooler), relations_function(relations)
        pool, classify = (torch_graph(one, self.device, ["patches"]) for one in functions)
        self.builder = SceneBuilder(pool, classify, object_floor)

    def photos(self, photos: PhotoFeatures, rows: Tensor, augment: bool) -> dict[str, NDArray]:
        tokens, pooled, _ = photos(rows, _WINDOW if augment else None)
        graphs = self.builder.graphs(*self.builder.regions(tokens, pooled, self.detector(tokens, pooled)))
        return _stored(F.normalize(pooled, dim=-1).numpy(force=True), graphs)

    def layouts(self, truth: Objects) -> dict[str, NDArray]:
        """Builds scenes from true boxes alone, degraded as by the detector: small objects score low."""
        odds = (
            1.2 + 0.45 * area(truth.boxes).clamp(min=1e-6).log() + 0.6 * torch.randn_like(truth.boxes[..., 0])
        )
        scores, order = ((odds + 0.6).sigmoid() * truth.present).sort(descending=True)
        labels = truth.labels.gather(1, order)
        mistaken = torch.rand_like(scores) < 0.3 * (1 - scores) ** 2
        labels = torch.where(mistaken, labels.roll(1, 0), labels)
        chosen = self.pooler.choose(Detections(jitter(take(truth.boxes, order)), scores, labels))
        boxes, *rest = map(on_host, chosen)
        return _stored(boxes[:, 0, :0], self.builder.graphs(Regions(boxes[..., :0], boxes, *rest), None))


def _stored(pooled: NDArray, graphs: SceneGraphs) -> dict[str, NDArray]:
    """Returns the fields of Scenes in compact types."""
    fields = pooled, *graphs.regions, graphs.semantic, graphs.spatial
    types = "float16", "float16", "float32", "float32", "int16", "int8", "int8"
    return {name: one.astype(kind) for name, one, kind in zip(Scenes._fields, fields, types, strict=True)}
