"""From regions and their two graphs to captions: GCN-LSTM's decoders under the beam search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import BeamOptions, Hypothesis, late_fusion
from scenewise_models.captioning.decoding import Decoding, WordScores, grounded_search
from scenewise_models.captioning.neutral import NeutralPeople
from scenewise_models.captioning.vocabulary import START, Vocabulary
from scenewise_models.manifest import Manifest
from scenewise_models.results import Caption, CaptionOptions
from scenewise_models.runtime.graphs import Array, Graph
from scenewise_models.scene.scene_graphs import BRANCHES, SceneGraphs

Floats = NDArray[np.float32]


class CaptionWriter:
    def __init__(self, graphs: Mapping[str, Graph], manifest: Manifest) -> None:
        self._graphs, self._manifest = graphs, manifest
        self._vocabulary = Vocabulary(manifest.words)
        self._neutral = NeutralPeople(self._vocabulary)

    def write(
        self, scenes: SceneGraphs, pooled: Floats, options: CaptionOptions
    ) -> list[tuple[Caption, ...]]:
        """Returns each picture's candidates, best first."""
        regions = scenes.regions._asdict()
        memories = [
            self._graphs[f"{name}_memory"](edges=getattr(scenes, name), **regions) for name in BRANCHES
        ]
        alpha = self._manifest.alpha if options.alpha is None else options.alpha
        step = late_fusion(*self._decodings(memories), alpha)
        if options.people == "neutral":
            step = self._neutral(step)
        # Many of a beam's captions differ only in an article.
        width = max(options.beam_width, 3 * options.candidates - 2)
        beam = BeamOptions(width, options.max_words, self._manifest.length_power)

        scores = WordScores(*self._graphs["grounding"](pooled=pooled, **regions))
        searched = grounded_search(step, scores, beam, self._vocabulary.forbidden)
        candidates = [self._distinct(found)[: options.candidates] for found in searched]
        written = []
        for row, (best, *others) in enumerate(self._captions(candidates, pooled)):
            if options.attention:
                weights = self._attention(memories, row, searched[row][0].words, alpha)[:, scenes.listed[row]]
                best = replace(best, attention=tuple(map(tuple, weights.tolist())))
            written.append((best, *others))
        return written

    def _decodings(self, memories: Sequence[Sequence[Array]]) -> tuple[Decoding, Decoding]:
        semantic, spatial = map(Decoding, (self._graphs[f"{name}_step"] for name in BRANCHES), memories)
        return semantic, spatial

    def _attention(
        self, memories: Sequence[Sequence[Array]], row: int, words: Sequence[int], alpha: float
    ) -> Floats:
        """Returns weights [words, R] by feeding the caption again, so that no search need keep them."""
        (semantic, spatial), weights = self._decodings(memories), []
        for fed, said in pairwise([START, *words]):
            for branch in (semantic, spatial):
                branch(np.array([row if fed == START else 0]), np.array([fed]))
            if self._vocabulary.words[said] != "'s":  # That is written as part of the word before it.
                weights.append(alpha * semantic.attention + (1 - alpha) * spatial.attention)
        return np.concatenate(weights)

    def _distinct(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        best: dict[frozenset[int], Hypothesis] = {}
        for one in hypotheses:
            best.setdefault(self._vocabulary.content_words(one.words), one)
        return list(best.values())

    def _captions(self, candidates: list[list[Hypothesis]], pooled: Floats) -> list[list[Caption]]:
        (judged,) = self._graphs["confidence"](
            clues=np.array([one.features for found in candidates for one in found], np.float32),
            pooled=np.repeat(pooled, [len(found) for found in candidates], axis=0),
        )
        confidences = iter(judged.tolist())
        return [
            [
                Caption(self._vocabulary.decode(one.words).capitalize() + ".", next(confidences))
                for one in found
            ]
            for found in candidates
        ]
