"""From detections to regions and their two graphs. Serving and training both build scenes here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID
from scenewise_models.runtime.graphs import Array, Graph
from scenewise_models.scene.regions import Detections, Regions
from scenewise_models.scene.semantic_graph import listed_objects, semantic_graph
from scenewise_models.scene.spatial_graph import spatial_graph

BRANCHES = ("semantic", "spatial")


class SceneGraphs(NamedTuple):
    regions: Regions
    listed: NDArray[np.bool_]  # [B, R]: the regions that are sure enough to be shown as objects
    predicates: NDArray[np.float32]  # [B, R, R, 1 + predicates]: probabilities, with "none" first
    semantic: NDArray[np.int64]  # [B, R, R]
    spatial: NDArray[np.int64]  # [B, R, R]


@dataclass(frozen=True)
class SceneBuilder:
    pool_regions: Graph
    classify_relations: Graph
    object_floor: float

    def regions(self, tokens: Array, pooled: Array, found: Detections) -> tuple[Regions, Array]:
        """Returns the regions, and the standardised patch tokens that `graphs` reads."""
        patches, *fields = self.pool_regions(
            tokens=tokens,
            pooled=pooled,
            found_boxes=found.boxes,
            found_scores=found.scores,
            found_labels=found.labels,
        )
        return Regions(*fields), patches

    def graphs(self, regions: Regions, patches: Array | None) -> SceneGraphs:
        """Without `patches`, relations are judged by names and boxes alone."""
        if patches is None:
            patches = np.zeros((len(regions.boxes), GRID * GRID, BACKBONE_WIDTH), np.float32)
        (predicates,) = self.classify_relations(patches=patches, boxes=regions.boxes, labels=regions.labels)
        listed = listed_objects(regions.scores, self.object_floor)
        semantic, spatial = semantic_graph(predicates, listed), spatial_graph(regions.boxes, regions.present)
        return SceneGraphs(regions, listed, predicates, semantic, spatial)


def relabel(regions: Regions, names: Sequence[str], trained: Sequence[str]) -> Regions:
    """Turns a detector's labels into the heads'. A name that they never learned gets the whole picture's."""
    known = {name: label for label, name in enumerate(trained)}
    labels = np.full_like(regions.labels, len(trained))
    labels[:, 1:] = np.array([known.get(name, len(trained)) for name in names])[regions.labels[:, 1:]]
    return regions._replace(labels=labels)
