"""Steps the decoders for the beam search, and holds the search to the picture.

    P'(word)           = trust_word P(word), renormalised
    agreement(caption) = sum of its words' fit / sqrt(sum of their mass)

The first keeps out objects that are not there. The second is near the cosine of the picture and the
caption's bag of words, and reranks the finished captions. `networks.grounding` gives the scores.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import BeamOptions, Forbidden, Hypothesis, Step, beam_search
from scenewise_models.runtime.graphs import Array, Graph

_AGREEMENT_WEIGHT = 2.0


class Memory(NamedTuple):
    """What a decoder computes once for each picture, from G views of its R regions."""

    values: Array  # [B, G, R, region width]: v'
    keys: Array  # [B, G, R, attention width]: W_f v'
    padding: Array  # [B, 1, R]: 0 for a region, and very negative for padding
    summary: Array  # [B, G * region width]: mean(v')

    def rows(self, chosen: Array) -> "Memory":
        return Memory(*(field[chosen] for field in self))


class WordScores(NamedTuple):
    """What the picture says about each word. Each field is [pictures, words]."""

    trust: Array
    fit: Array
    mass: Array


class Decoding:
    """One branch's `beam.Step`. Each row of the memory and of the state follows its beam."""

    def __init__(self, step: Graph, start: Sequence[Array]) -> None:
        """`start` is the output of the branch's memory graph: the fields of Memory, then the first state."""
        self._step, self._memory, self._state = step, Memory(*start[:-1]), start[-1]

    def __call__(self, parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
        self._memory = self._memory.rows(parents)
        probabilities, self._state, self.attention = self._step(
            words=words, state=self._state[parents], **self._memory._asdict()
        )
        return probabilities


def grounded_search(
    step: Step, scores: WordScores, options: BeamOptions, forbidden: Forbidden
) -> list[list[Hypothesis]]:
    """Returns each picture's finished captions, best first."""
    pictures = np.arange(len(scores.trust))

    def trusting_step(parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
        nonlocal pictures
        pictures = pictures[parents]
        weighted = step(parents, words) * scores.trust[pictures]
        return weighted / weighted.sum(1, keepdims=True)

    def reranked(picture: int, caption: Hypothesis) -> Hypothesis:
        said = list(set(caption.words))
        agreement = scores.fit[picture, said].sum() / np.sqrt(scores.mass[picture, said].sum() + 1e-6)
        return replace(caption, bonus=_AGREEMENT_WEIGHT * float(agreement))

    return [
        sorted((reranked(picture, one) for one in found), key=lambda one: -one.score(options.length_power))
        for picture, found in enumerate(beam_search(trusting_step, len(pictures), options, forbidden))
    ]
