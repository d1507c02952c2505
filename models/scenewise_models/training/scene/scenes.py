"""Scenes: the regions and graphs that the caption and search models train on, computed once and cached."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.networks.boxes import area, take
from scenewise_models.networks.detector import Detections, Detector
from scenewise_models.networks.regions import RegionPooler, Regions
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.scene.semantic_graph import listed_objects, semantic_graph
from scenewise_models.scene.spatial_graph import spatial_graph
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
        """Also widens the compact stored types."""
        fields = (field[chosen] for field in self)
        return Scenes(*(field.float() if field.is_floating_point() else field.long() for field in fields))

    @property
    def regions(self) -> Regions:
        return Regions(self.features, self.boxes, self.scores, self.labels)

    @property
    def graphs(self) -> dict[str, Tensor]:
        return {"semantic": self.semantic, "spatial": self.spatial}


@dataclass(frozen=True)
class SceneReader:
    detector: Detector
    pooler: RegionPooler
    relations: RelationClassifier
    object_floor: float

    def photos(self, photos: PhotoFeatures, rows: Tensor, augment: bool) -> dict[str, NDArray]:
        look = photos(rows, _WINDOW if augment else None)
        patches = self.pooler.patches(look.tokens)
        regions = self.pooler(patches, look.pooled, self.detector(look.tokens, look.pooled))
        return self._arrays(F.normalize(look.pooled, dim=-1), regions, patches)

    def layouts(self, truth: Objects) -> dict[str, NDArray]:
        """Scenes from true boxes alone, degraded as by the detector: small objects score low."""
        odds = (
            1.2 + 0.45 * area(truth.boxes).clamp(min=1e-6).log() + 0.6 * torch.randn_like(truth.boxes[..., 0])
        )
        scores, order = ((odds + 0.6).sigmoid() * truth.present).sort(descending=True)
        labels = truth.labels.gather(1, order)
        mistaken = torch.rand_like(scores) < 0.3 * (1 - scores) ** 2
        labels = torch.where(mistaken, labels.roll(1, 0), labels)
        chosen = self.pooler.choose(Detections(jitter(take(truth.boxes, order)), scores, labels))
        nothing = chosen.boxes[..., :0]
        return self._arrays(nothing[:, 0], Regions(nothing, *chosen), None)

    def _arrays(self, pooled: Tensor, regions: Regions, patches: Tensor | None) -> dict[str, NDArray]:
        probabilities = self.relations(patches, regions.boxes, regions.labels).softmax(-1).cpu().numpy()
        boxes, scores = regions.boxes.cpu().numpy(), regions.scores.cpu().numpy()
        return {
            "pooled": pooled.half().cpu().numpy(),
            "features": regions.features.half().cpu().numpy(),
            "boxes": boxes,
            "scores": scores,
            "labels": regions.labels.short().cpu().numpy(),
            "semantic": semantic_graph(probabilities, listed_objects(scores, self.object_floor)).astype(
                "int8"
            ),
            "spatial": spatial_graph(boxes, scores > 0).astype("int8"),
        }
