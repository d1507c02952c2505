"""Everything after the backbone, as it is served. `networks.heads` holds the same networks in torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.search import CaptionGraphs
from scenewise_models.captioning.writer import CaptionWriter
from scenewise_models.compiling.heads import head_sources
from scenewise_models.detectors.fast import FastDetector
from scenewise_models.detectors.interface import named_objects
from scenewise_models.manifest import Manifest
from scenewise_models.naming.kinds import Pixels
from scenewise_models.naming.objects import CANDIDATES, ObjectNamer
from scenewise_models.naming.recognition import Recogniser
from scenewise_models.naming.tables import NameTables
from scenewise_models.options import TOWERS, Tower
from scenewise_models.reading.gate import TextGate
from scenewise_models.results import USUAL_CAPTION, Caption, CaptionOptions, Relation, Scene
from scenewise_models.runtime.graphs import opened_on_first_use, row_by_row
from scenewise_models.runtime.interface import Runtime
from scenewise_models.scene.regions import Detections
from scenewise_models.scene.scene_graphs import BRANCHES, SceneBuilder, SceneGraphs, relabel
from scenewise_models.serving.backbone import PictureFeatures, TextFeatures

Size = tuple[int, int]
"""Width and height in pixels."""


class ServedHeads:
    """It is thread-safe, since a call keeps its state to itself."""

    def __init__(
        self,
        weights: Path,
        tables: NameTables,
        cache_dir: Path | None,
        precision: str,
        runtime: Runtime,
        towers: Sequence[Tower] = TOWERS,
    ) -> None:
        """The graphs that follow the `towers` are opened now, and the others on first use."""
        self.manifest = Manifest.load(weights)
        sources = head_sources(weights, cache_dir, precision, runtime.device)
        graphs = {
            name: runtime.open(source)
            if ("text" if name == "search_text" else "picture") in towers
            else opened_on_first_use(partial(runtime.open, source))
            for name, source in sources.items()
        }
        self.builder = SceneBuilder(graphs["regions"], graphs["relations"], self.manifest.object_floor)
        captions = CaptionGraphs(
            [graphs[f"{name}_memory"] for name in BRANCHES], graphs["start"], graphs["step"]
        )
        self.writer = CaptionWriter(captions, self.manifest, Grounding.load(weights), tables)
        self.recogniser = Recogniser(tables, graphs["name_products"])
        self._text_gate = TextGate()
        self._objects, self._box_vectors = ObjectNamer(tables, self.manifest.classes), graphs["box_vectors"]
        self._picture_vectors, self._text_vectors = graphs["search_picture"], graphs["search_text"]
        # In 8 bits it finds one scale for its whole input, so other pictures would change a result.
        detect = row_by_row(graphs["detector"]) if precision == "int8" else graphs["detector"]
        self.detector = FastDetector(detect, self.manifest.classes)

    def scenes(
        self,
        features: PictureFeatures,
        found: Detections,
        names: Sequence[str],
        sizes: Sequence[Size],
        caption: CaptionOptions | None = USUAL_CAPTION,
        pixels: Sequence[Pixels] = (),
    ) -> list[Scene]:
        """`found` and `names` may come from any detector. `pixels` are the backbone's inputs."""
        regions, patches = self.builder.regions(*features, found)
        graphs = self.builder.graphs(relabel(regions, names, self.manifest.classes), patches)
        (vectors,) = self._picture_vectors(pooled=features.pooled, **graphs.regions._asdict())
        recognised = self.recogniser.recognise(features.pooled, pixels)
        captions = self.writer.write(graphs, recognised, caption) if caption else [()] * len(sizes)
        # Whole batches go through the graph, so it is given every region, listed or not.
        any_boxes = np.concatenate([regions.boxes, found.boxes[:, :CANDIDATES]], 1)
        if any(map(self._objects.wanted, recognised)):
            (box_vectors,) = self._box_vectors(tokens=features.tokens, any_boxes=any_boxes)
        # Such a detector takes a logo for a stop sign, but a user's own may be made for graphics.
        finds_everyday_things, scenes = set(self.manifest.classes) <= set(names), []
        for row, (size, picture, listed) in enumerate(zip(sizes, recognised, graphs.listed, strict=True)):
            objects = named_objects(Detections(*(field[row, listed] for field in regions[1:])), names, size)
            if not picture.shows_a_scene and finds_everyday_things:
                objects = ()
            elif self._objects.wanted(picture):
                weak = named_objects(Detections(*(field[row, :CANDIDATES] for field in found)), names, size)
                objects = self._objects.rename(
                    picture, objects, weak, box_vectors[row, [*listed, *[True] * len(weak)]]
                )
            scenes.append(
                Scene(
                    vectors[row],
                    objects,
                    self._relations(graphs, row) if objects else (),
                    tuple(_for_objects(one, len(objects)) for one in captions[row]),
                    self.recogniser.tags(picture, objects),
                    picture.kind.kind.text,
                    self._text_gate.sees_text(picture, size),
                    pooled=features.pooled[row],
                )
            )
        return scenes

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


def _for_objects(caption: Caption, count: int) -> Caption:
    """The decoders never saw the box of a main subject that naming added, so it gets no attention."""
    return replace(caption, attention=tuple((*word, *[0.0] * count)[:count] for word in caption.attention))
