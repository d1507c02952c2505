"""Everything after the backbone, as it is served. `networks.heads` holds the same networks in torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.writer import CaptionWriter
from scenewise_models.compiling.heads import head_sources
from scenewise_models.detectors.fast import FastDetector
from scenewise_models.detectors.interface import named_objects
from scenewise_models.manifest import Manifest
from scenewise_models.results import USUAL_CAPTION, CaptionOptions, Relation, Scene
from scenewise_models.runtime.graphs import row_by_row
from scenewise_models.runtime.interface import Runtime
from scenewise_models.scene.regions import Detections, Regions
from scenewise_models.scene.scene_graphs import SceneBuilder, SceneGraphs, relabel
from scenewise_models.serving.backbone import PictureFeatures, TextFeatures

Size = tuple[int, int]
"""Width and height in pixels."""


class ServedHeads:
    """It is thread-safe, since a call keeps its state to itself."""

    def __init__(self, weights: Path, cache_dir: Path | None, precision: str, runtime: Runtime) -> None:
        self.manifest = Manifest.load(weights)
        sources = head_sources(weights, cache_dir, precision, runtime.device)
        graphs = {name: runtime.open(source) for name, source in sources.items()}
        self.builder = SceneBuilder(graphs["regions"], graphs["relations"], self.manifest.object_floor)
        self._writer = CaptionWriter(graphs, self.manifest)
        self._picture_vectors, self._text_vectors = graphs["search_picture"], graphs["search_text"]
        # Padding costs a CPU time, but a GPU does not notice it.
        self._trims = not runtime.on_gpu
        # An 8-bit graph finds one scale for its whole input, so other pictures would change a result.
        self._one_at_a_time = precision == "int8"
        detect = row_by_row(graphs["detector"]) if self._one_at_a_time else graphs["detector"]
        self.detector = FastDetector(detect, self.manifest.classes)

    def scenes(
        self,
        features: PictureFeatures,
        found: Detections,
        names: Sequence[str],
        sizes: Sequence[Size],
        caption: CaptionOptions | None = USUAL_CAPTION,
    ) -> list[Scene]:
        """`found` may come from any detector, and `names` are that detector's."""
        if self._one_at_a_time and len(sizes) > 1:
            return [
                scene
                for row, size in enumerate(sizes)
                for scene in self.scenes(_row(features, row), _row(found, row), names, [size], caption)
            ]
        regions, patches = self.builder.regions(*features, found)
        if self._trims:
            regions = Regions(*(field[:, : regions.present.sum(1).max()] for field in regions))
        graphs = self.builder.graphs(relabel(regions, names, self.manifest.classes), patches)
        (vectors,) = self._picture_vectors(pooled=features.pooled, **graphs.regions._asdict())
        captions = self._writer.write(graphs, features.pooled, caption) if caption else [()] * len(sizes)
        return [
            Scene(
                vectors[row],
                named_objects(
                    Detections(*(field[row, graphs.listed[row]] for field in regions[1:])), names, size
                ),
                self._relations(graphs, row),
                captions[row],
            )
            for row, size in enumerate(sizes)
        ]

    def text_vectors(self, texts: TextFeatures) -> NDArray[np.float32]:
        real = texts.embeddings[:, : texts.lengths.max()]
        return self._text_vectors(embeddings=real, lengths=texts.lengths, pooled=texts.pooled)[0]

    def _relations(self, graphs: SceneGraphs, row: int) -> tuple[Relation, ...]:
        """Returns the likeliest first, with indexes into the listed objects."""
        among_listed = np.ix_(graphs.listed[row], graphs.listed[row])
        edges, probabilities = graphs.semantic[row][among_listed], graphs.predicates[row][among_listed]
        relations = [
            Relation(i, self.manifest.predicates[edges[i, j] - 1], j, float(probabilities[i, j, edges[i, j]]))
            for i, j in np.argwhere(edges).tolist()
        ]
        return tuple(sorted(relations, key=lambda relation: -relation.score))


def _row(batch: Any, row: int) -> Any:
    """Returns a batch of one, of the same named type."""
    return batch._make(field[row : row + 1] for field in batch)
