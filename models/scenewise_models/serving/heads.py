"""Everything after the backbone: the served counterpart of `networks.heads`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID
from scenewise_models.captioning.writer import CaptionWriter
from scenewise_models.detectors.fast import FastDetector
from scenewise_models.detectors.interface import Detections
from scenewise_models.manifest import Manifest
from scenewise_models.results import USUAL_CAPTION, CaptionOptions, Relation, Scene
from scenewise_models.runtime.graphs import Resident, row_by_row
from scenewise_models.runtime.interface import BaseRuntime
from scenewise_models.scene.semantic_graph import listed_objects, semantic_graph
from scenewise_models.scene.spatial_graph import spatial_graph

Floats = NDArray[np.float32]
Size = tuple[int, int]
"""Width and height in pixels."""


class ServedHeads:
    """Thread-safe: a call keeps its state to itself."""

    def __init__(self, weights: Path, cache_dir: Path | None, precision: str, runtime: BaseRuntime) -> None:
        self.manifest = Manifest.load(weights)
        self._graphs = runtime.heads(weights, cache_dir, precision)
        self._writer = CaptionWriter(self._graphs, self.manifest)
        self._labels = {name: label for label, name in enumerate(self.manifest.classes)}
        # Padding costs a CPU time. A GPU does not notice it.
        self._trims = not runtime.on_gpu
        # An 8-bit graph finds one scale for its whole input, which would let batch-mates change a result.
        self._one_at_a_time = precision == "int8"
        detect = self._graphs["detector"]
        self.detector = FastDetector(
            row_by_row(detect) if self._one_at_a_time else detect, self.manifest.classes
        )

    def look(
        self,
        tokens: Resident,
        pooled: Floats,
        sizes: Sequence[Size],
        caption: CaptionOptions | None = USUAL_CAPTION,
    ) -> list[Scene]:
        """With the `fast` detector, from the backbone's outputs for pictures of these sizes."""
        return self.scenes(tokens, pooled, self.detector((), tokens, pooled), sizes, caption)

    def scenes(
        self,
        tokens: Resident,
        pooled: Floats,
        found: Detections,
        sizes: Sequence[Size],
        caption: CaptionOptions | None = USUAL_CAPTION,
    ) -> list[Scene]:
        """The same from any detector's output."""
        if self._one_at_a_time and len(sizes) > 1:
            rows = [slice(row, row + 1) for row in range(len(sizes))]
            return [
                self.scenes(tokens[one], pooled[one], found.rows(one), sizes[one], caption)[0] for one in rows
            ]

        regions = self._graphs["regions"](
            tokens=tokens,
            pooled=pooled,
            found_boxes=found.boxes,
            found_scores=found.scores,
            found_labels=found.labels,
        )
        patches = regions.pop("patches")
        if self._trims:
            most = np.count_nonzero(regions["scores"], axis=1).max()
            regions = {name: field[:, :most] for name, field in regions.items()}
        chosen = Detections(regions["boxes"], regions["scores"], regions["labels"], found.names)
        regions["labels"] = self._trained_labels(chosen)

        vectors = self._graphs["search_picture"](pooled=pooled, **regions)["vectors"]
        probabilities = self._graphs["relations"](patches=patches, **regions)["probabilities"]
        listed = listed_objects(regions["scores"], self.manifest.object_floor)
        semantic = semantic_graph(probabilities, listed)
        captions = None
        if caption:
            spatial = spatial_graph(regions["boxes"], regions["scores"] > 0)
            captions = self._writer.write(
                regions, {"semantic": semantic, "spatial": spatial}, listed, pooled, caption
            )
        return [
            Scene(
                vectors[row],
                chosen.objects(row, listed[row], size),
                self._relations(semantic[row], probabilities[row], listed[row]),
                captions[row] if captions else (),
            )
            for row, size in enumerate(sizes)
        ]

    def relations_without_photo(self, boxes: Floats, labels: NDArray[np.int64]) -> Floats:
        """[R, R, 1 + predicates], from the names and geometry of one scene's objects alone."""
        blank = np.zeros((1, GRID * GRID, BACKBONE_WIDTH), np.float32)
        return self._graphs["relations"](patches=blank, boxes=boxes[None], labels=labels[None])[
            "probabilities"
        ][0]

    def text_vectors(self, embeddings: Floats, lengths: NDArray[np.int64], pooled: Floats) -> Floats:
        real = embeddings[:, : lengths.max()]
        return self._graphs["search_text"](embeddings=real, lengths=lengths, pooled=pooled)["vectors"]

    def _trained_labels(self, regions: Detections) -> NDArray[np.int64]:
        """By name. A name that the heads never learnt reads as the whole picture's, which names nothing."""
        labels = np.full_like(regions.labels, len(self._labels))
        labels[:, 1:] = np.array([self._labels.get(name, len(self._labels)) for name in regions.names])[
            regions.labels[:, 1:]
        ]
        return labels

    def _relations(
        self, edges: NDArray[np.int64], probabilities: Floats, listed: NDArray[np.bool_]
    ) -> tuple[Relation, ...]:
        """Likeliest first, with indexes into the listed objects."""
        among_listed = np.ix_(listed, listed)
        edges, probabilities = edges[among_listed], probabilities[among_listed]
        relations = [
            Relation(i, self.manifest.predicates[edges[i, j] - 1], j, float(probabilities[i, j, edges[i, j]]))
            for i, j in np.argwhere(edges).tolist()
        ]
        return tuple(sorted(relations, key=lambda relation: -relation.score))
