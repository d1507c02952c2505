"""Steps the decoders for the beam search. `networks.beam_step` is the network behind both graphs."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import Beams, Scored, first_beams
from scenewise_models.captioning.vocabulary import START
from scenewise_models.runtime.graphs import Array, Graph, on_host

DECODER_WIDTH = 256
_STATES = 4
"""Each of a decoder's two LSTMs has an output and a cell."""


class Memory(NamedTuple):
    """What a branch's GCN gives its decoder, from G views of a picture's R regions."""

    values: Array  # [B, G, R, region width]: v'
    keys: Array  # [B, G, R, attention width]: W_f v'
    padding: Array  # [B, 1, R]: 0 for a region, and very negative for padding
    summary: Array  # [B, G * region width]: mean(v')

    def rows(self, chosen: Array) -> "Memory":
        return Memory(*(field[chosen] for field in self))


class Context(NamedTuple):
    """What a decoder computes once for each picture. One that copies no names has no last three fields."""

    values: Array  # Those of Memory, with a second axis of 1 for the picture's captions
    keys: Array
    padding: Array
    gates: Array  # [B, 1, 4 * width]: the summary's and the biases' part in the first LSTM
    copies: Array = None  # [B, pointers, width]: each pointer's input, less that of the last word
    pointer_keys: Array = None  # [B, width, pointers]
    pointer_bias: Array = None  # [B, 1, pointers]


class StepInputs(NamedTuple):
    state: Array  # [rows, branches * 4 * width]
    parents: Array  # Those of Beams
    fed: Array
    weights: Array
    allowed: Array  # [tokens]
    wanted: Array  # []
    trust: Array  # [B, 1, tokens]
    sources: Array  # [moves]: each one's probability is added to that of its target
    targets: Array
    last_word: Array  # []: later tokens are pointers


def for_branches(names: Sequence[str], branches: int) -> list[str]:
    """Returns the names that each branch's arrays have in a graph."""
    return [f"{name}_{branch}" for branch in range(branches) for name in names]


def context_names(branches: int, copies: bool) -> list[str]:
    fields = [name for name in Context._fields if copies or name not in Context._field_defaults]
    return for_branches([f"context_{name}" for name in fields], branches)


class Decoders(NamedTuple):
    start: Graph
    step: Graph
    words: int


class Decoding:
    """The `beam.Step` of one batch of pictures."""

    def __init__(
        self,
        decoders: Decoders,
        memories: Sequence[Memory],
        shares: Sequence[float],
        trust: NDArray[np.float32],
        moves: Mapping[int, int],
    ) -> None:
        """Each branch has a memory and a share. `moves` adds each key's probability to that of its value."""
        branches, self._step, self._shares = len(memories), decoders.step, shares
        fields = zip(for_branches(Memory._fields, branches), chain.from_iterable(memories), strict=True)
        started = decoders.start(picture_trust=trust, **dict(fields))
        names = "trust", *context_names(branches, copies=trust.shape[1] > decoders.words)
        # A move that does no harm spares a GPU's kernels an empty input.
        sources, targets = np.array(list((moves or {START: START}).items()), np.int64).T.copy()
        self._fixed = dict(zip(names, started, strict=True))
        self._fixed |= zip(
            for_branches(["share"], branches), (np.array(one, np.float32) for one in shares), strict=True
        )
        self._fixed |= {
            "sources": sources,
            "targets": targets,
            "last_word": np.array(decoders.words - 1, np.int64),
        }
        self._first_state = np.zeros((1, branches * _STATES * DECODER_WIDTH), np.float32)
        self._tokens = trust.shape[1]

    def __call__(
        self, state: Array | None, beams: Beams, allowed: NDArray[np.float32], wanted: int
    ) -> Scored:
        return Scored(*self._run(state, beams, allowed, wanted)[:3])

    def follow(self, tokens: Sequence[int]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Feeds one picture a caption. Returns each token's probability, and its attention on the nodes."""
        state, beams, probabilities, attention = None, first_beams(1), [], []
        for token in tokens:
            best, _, state, *weights = self._run(
                state, beams, np.eye(1, self._tokens, token, np.float32)[0], 1
            )
            probabilities.append(best[0, 0])
            attention.append(np.average([on_host(one)[0, 0, 0] for one in weights], 0, self._shares))
            beams = beams._replace(fed=np.array([[token]], np.int64))
        return np.array(probabilities), np.array(attention, np.float32)

    def _run(self, state: Array | None, beams: Beams, allowed: NDArray, wanted: int) -> Sequence[Array]:
        return self._step(
            state=self._first_state if state is None else state,
            parents=beams.parents,
            fed=beams.fed,
            weights=beams.weights,
            allowed=allowed,
            wanted=np.array(wanted, np.int64),
            **self._fixed,
        )
