"""From regions, names and their two graphs to candidate captions: GCN-LSTM under the beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenewise_models.captioning.beam import BeamOptions, Hypothesis, Step, beam_search, late_fusion
from scenewise_models.captioning.decoding import Decoding, reweighted
from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.nodes import NodeMaker, packed
from scenewise_models.captioning.people import NeutralPeople
from scenewise_models.captioning.trust import Trust
from scenewise_models.captioning.vocabulary import START
from scenewise_models.manifest import Manifest
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats, NameTables
from scenewise_models.runtime.graphs import Array, Graph
from scenewise_models.scene.scene_graphs import BRANCHES, SceneGraphs


class Branch(NamedTuple):
    """One of GCN-LSTM's two models. `memory` reads the edges of `graph`."""

    graph: str
    memory: Graph
    step: Graph


class CaptionSearch:
    def __init__(
        self,
        branches: Sequence[Branch],
        grammar: Grammar,
        grounding: Grounding,
        tables: NameTables,
        manifest: Manifest,
    ) -> None:
        """There are two `branches`, semantic and then spatial, or one in an ablation."""
        self._branches, self._grammar, self._nodes = branches, grammar, NodeMaker(tables, manifest.classes)
        self._trust = Trust(grammar, grounding, tables.lexicon, manifest)
        self._name_nodes, self._neutral = manifest.name_nodes, NeutralPeople(grammar.vocabulary)
        self._house_style = manifest.house_style

    def start(self, scenes: SceneGraphs, found: Sequence[Recognition]) -> list[Sequence[Array]]:
        """Returns each branch's memory and first state."""
        nodes = self._nodes(packed([one.names for one in found]))
        inputs = (
            scenes.regions._asdict() | nodes._asdict() | {name: getattr(scenes, name) for name in BRANCHES}
        )
        return [branch.memory(edges=inputs[branch.graph], **inputs) for branch in self._branches]

    def step(self, starts: Sequence[Sequence[Array]], alpha: float) -> tuple[Step, list[Decoding]]:
        steps = [Decoding(branch.step, start) for branch, start in zip(self._branches, starts, strict=True)]
        return late_fusion(steps[0], steps[1], alpha) if len(steps) == 2 else steps[0], steps

    def run(
        self, step: Step, trust: Floats, found: Sequence[Recognition], beam: BeamOptions, neutral: bool
    ) -> list[list[Hypothesis]]:
        names = [[one.name for one in picture.names[: self._name_nodes]] for picture in found]

        def forbidden(picture: int, said: Sequence[int], words_left: int) -> list[int]:
            banned = self._grammar.forbidden(said, words_left, names[picture])
            return (
                banned if said or self._house_style else banned + self._grammar.bad_openings(names[picture])
            )

        trusted = reweighted(self._neutral(step) if neutral else step, trust)
        return beam_search(trusted, len(found), beam, forbidden)

    def trust(self, scenes: SceneGraphs, found: Sequence[Recognition]) -> Floats:
        """Returns how far each picture supports each token [B, words + pointers], from 0 to 1."""
        return np.stack(list(map(self._trust, found, scenes.regions.scores, scenes.regions.labels)))

    def attention(
        self, starts: Sequence[Sequence[Array]], row: int, tokens: Sequence[int], alpha: float
    ) -> Floats:
        """Returns weights [tokens, nodes] by feeding the caption again, so that no search need keep them."""
        (step, (semantic, spatial)), weights = self.step(starts, alpha), []
        for place, fed in enumerate([START, *tokens[:-1]]):
            step(np.array([0 if place else row]), np.array([fed]))
            weights.append(alpha * semantic.attention + (1 - alpha) * spatial.attention)
        return np.concatenate(weights)

    def region_attention(self, weights: Floats, scenes: SceneGraphs, row: int, found: Recognition) -> Floats:
        """Shares each name's weight among the listed objects of its class, and returns [tokens, objects]."""
        labels, listed = scenes.regions.labels[row], scenes.listed[row]
        named = (
            self._nodes.labels[[one.name for one in found.names[: self._name_nodes]]][:, None]
            == labels[listed]
        )
        on_regions, on_names = weights[:, : len(labels)], weights[:, len(labels) :][:, : len(named)]
        return on_regions[:, listed] + on_names @ (named / np.maximum(named.sum(1, keepdims=True), 1))
