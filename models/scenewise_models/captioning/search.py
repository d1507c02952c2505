"""From regions, names and their two graphs to candidate captions: GCN-LSTM under the beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenewise_models.captioning.beam import BeamOptions, Hypothesis, beam_search
from scenewise_models.captioning.decoding import Decoders, Decoding, Memory
from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.nodes import NodeMaker, packed
from scenewise_models.captioning.people import GENDERED_WORDS, neutral_words
from scenewise_models.captioning.rules import PictureRules, Rules
from scenewise_models.captioning.trust import Trust
from scenewise_models.manifest import Manifest
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats, NameTables
from scenewise_models.runtime.graphs import Graph
from scenewise_models.scene.scene_graphs import BRANCHES, SceneGraphs


class CaptionGraphs(NamedTuple):
    memories: Sequence[Graph]
    """One for each of BRANCHES, whose edges it reads. An ablation has only the first."""
    start: Graph
    step: Graph


class CaptionSearch:
    def __init__(
        self,
        graphs: CaptionGraphs,
        grammar: Grammar,
        grounding: Grounding,
        tables: NameTables,
        manifest: Manifest,
    ) -> None:
        self._memories, self._nodes = graphs.memories, NodeMaker(tables, manifest.classes)
        self._decoders = Decoders(graphs.start, graphs.step, len(grammar.vocabulary))
        self._rules = Rules(grammar, tables.lexicon, manifest.name_nodes, manifest.house_style)
        self._trust, self._name_nodes = (
            Trust(grammar, grounding, tables.lexicon, manifest),
            manifest.name_nodes,
        )
        self._neutral_words = neutral_words(grammar.vocabulary)
        self._gendered = list(grammar.vocabulary.known(GENDERED_WORDS))

    def remember(self, scenes: SceneGraphs, found: Sequence[Recognition]) -> list[Memory]:
        """Runs each branch's GCN."""
        nodes = self._nodes(packed([one.names for one in found]))
        inputs = (
            scenes.regions._asdict() | nodes._asdict() | {name: getattr(scenes, name) for name in BRANCHES}
        )
        # The graphs in an older weights folder give one more output.
        return [
            Memory(*graph(edges=inputs[name], **inputs)[: len(Memory._fields)])
            for name, graph in zip(BRANCHES, self._memories, strict=False)
        ]

    def decoding(
        self, memories: Sequence[Memory], trust: Floats, alpha: float, neutral: bool = False
    ) -> Decoding:
        if neutral:
            trust = trust.copy()
            trust[:, self._gendered] = 0
        shares = [alpha, 1 - alpha] if len(memories) == 2 else [1.0]
        return Decoding(self._decoders, memories, shares, trust, self._neutral_words if neutral else {})

    def run(
        self, decoding: Decoding, found: Sequence[Recognition], beam: BeamOptions
    ) -> list[list[Hypothesis]]:
        names = ([one.name for one in picture.names[: self._name_nodes]] for picture in found)
        allows = [PictureRules(self._rules, one).allows for one in names]
        return beam_search(decoding, self._rules.at_place, allows, beam)

    def trust(self, scenes: SceneGraphs, found: Sequence[Recognition]) -> Floats:
        """Returns how far each picture supports each token [B, words + pointers], from 0 to 1."""
        return np.stack(list(map(self._trust, found, scenes.regions.scores, scenes.regions.labels)))

    def follow(
        self, memories: Sequence[Memory], trust: Floats, alpha: float, row: int, tokens: Sequence[int]
    ) -> tuple[Floats, Floats]:
        """Does `Decoding.follow` for one picture of a batch, so that no search need keep its attention."""
        rows = np.array([row])
        return self.decoding([one.rows(rows) for one in memories], trust[rows], alpha).follow(tokens)

    def region_attention(self, weights: Floats, scenes: SceneGraphs, row: int, found: Recognition) -> Floats:
        """Shares each name's weight among the listed objects of its class, and returns [tokens, objects]."""
        labels, listed = scenes.regions.labels[row], scenes.listed[row]
        named = (
            self._nodes.labels[[one.name for one in found.names[: self._name_nodes]]][:, None]
            == labels[listed]
        )
        on_regions, on_names = weights[:, : len(labels)], weights[:, len(labels) :][:, : len(named)]
        return on_regions[:, listed] + on_names @ (named / np.maximum(named.sum(1, keepdims=True), 1))
