"""Steps a decoder's graph for the beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import Step
from scenewise_models.runtime.graphs import Array, Graph


class Memory(NamedTuple):
    """What a decoder computes once for each picture, from G views of its R regions."""

    values: Array  # [B, G, R, region width]: v'
    keys: Array  # [B, G, R, attention width]: W_f v'
    padding: Array  # [B, 1, R]: 0 for a region, and very negative for padding
    summary: Array  # [B, G * region width]: mean(v')

    def rows(self, chosen: Array) -> "Memory":
        return Memory(*(field[chosen] for field in self))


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


def reweighted(step: Step, trust: NDArray[np.float32]) -> Step:
    """Multiplies each picture's probabilities by its row of `trust`, and renormalises them."""
    pictures = np.arange(len(trust))

    def trusting_step(parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
        nonlocal pictures
        pictures = pictures[parents]
        weighted = step(parents, words) * trust[pictures]
        return weighted / weighted.sum(1, keepdims=True)

    return trusting_step
