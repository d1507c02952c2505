"""Beam search, for a batch of pictures.

A Step scores every continuation on its device, and returns only each picture's best few. The search takes
them in order until the beam is full, and passes over those that the picture's rules refuse.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.vocabulary import END, START
from scenewise_models.runtime.graphs import Array

_SPARE = 9
"""A step returns this many candidates beyond the beam's width. If too many are refused, it is run again."""


@dataclass(frozen=True)
class BeamOptions:
    width: int = 3
    max_words: int = 20


class Hypothesis(NamedTuple):
    words: tuple[int, ...] = ()
    totals: tuple[float, ...] = (0.0,)
    """The log-probability before the first word, after each word, and after the end if it has ended."""


class Beams(NamedTuple):
    """W unfinished captions for each of B pictures. Where a picture has fewer, the rest have no weight."""

    parents: NDArray[np.int64]  # [B, W]: the row of the state that each continues
    fed: NDArray[np.int64]  # [B, W]: its last token
    weights: NDArray[np.float32]  # [B, W, 1]: its probability over that of the picture's best


class Scored(NamedTuple):
    best: NDArray[np.float32]  # [B, wanted]: a caption's weight times a token's probability, best first
    places: NDArray[np.int64]  # [B, wanted]: where each lies in the picture's [W, tokens]
    state: Array  # [B * W, ...]


Step = Callable[[Array | None, Beams, NDArray[np.float32], int], Scored]
"""(state, beams, 1 for each token that may be chosen, how many are wanted). At first there is no state."""
AtPlace = Callable[[int, int], NDArray[np.float32]]
"""(how many words are said, how many more may be) -> 1 for each token that any caption may have there."""
Allows = Callable[[Sequence[int], int], bool]
"""(the words so far, a token) -> whether it may come next."""


_Choice = tuple[int, int, float]
"""The row of the beam that is continued, the token, and the log-probability of the whole."""


class _Search:
    """One picture's search. Its beam is in order, likeliest first."""

    def __init__(self, width: int, allows: Allows) -> None:
        self.beam = [Hypothesis()]
        self.finished: list[Hypothesis] = []
        self._width, self._allows = width, allows

    def choose(self, best: list[float], places: list[int], size: int, are_all: bool) -> list[_Choice] | None:
        """Returns None if the beam is not yet full, and further candidates could fill it."""
        chosen: list[_Choice] = []
        beam, room = self.beam, self._width - len(self.finished)
        for score, place in zip(best, places, strict=True):
            if not score > 0:
                return chosen
            row, token = divmod(place, size)
            if self._allows(beam[row].words, token):
                chosen.append((row, token, beam[0].totals[-1] + log(score)))
                if len(chosen) == room:
                    return chosen
        return chosen if are_all else None

    def take(self, chosen: list[_Choice]) -> list[_Choice]:
        """Returns those that go on."""
        before, self.beam, going = self.beam, [], []
        for choice in chosen:
            row, token, total = choice
            words, totals = before[row]
            if token == END:
                self.finished.append(Hypothesis(words, (*totals, total)))
            else:
                self.beam.append(Hypothesis((*words, token), (*totals, total)))
                going.append(choice)
        return going


def beam_search(
    step: Step, at_place: AtPlace, allows: Sequence[Allows], options: BeamOptions
) -> list[list[Hypothesis]]:
    """Returns each picture's finished captions, likeliest first. `allows` has an item for each picture."""
    searches = [_Search(options.width, one) for one in allows]
    state, beams = None, first_beams(len(searches))
    for place in range(options.max_words + 1):
        allowed, rows = at_place(place, options.max_words - place), beams.fed.shape[1]
        wanted, most = options.width + _SPARE, rows * len(allowed)
        while True:
            best, places, after = step(state, beams, allowed, min(wanted, most))
            chosen = [
                search.choose(scores, where, len(allowed), wanted >= most) if search.beam else []
                for search, scores, where in zip(searches, best.tolist(), places.tolist(), strict=True)
            ]
            if None not in chosen:
                break
            wanted *= 8
        going = [search.take(one) if one else [] for search, one in zip(searches, chosen, strict=True)]
        if not any(going):
            break
        state, beams = after, _next_beams(going, rows)
    return [sorted(search.finished, key=lambda one: -one.totals[-1]) for search in searches]


def first_beams(pictures: int) -> Beams:
    """Every picture begins from the same state, of one row."""
    shape = pictures, 1
    return Beams(np.zeros(shape, np.int64), np.full(shape, START, np.int64), np.ones((*shape, 1), np.float32))


def _next_beams(going: list[list[_Choice]], rows: int) -> Beams:
    width = max(map(len, going))
    size = len(going) * width
    parents, fed, weights = [0] * size, [END] * size, [0.0] * size
    for picture, choices in enumerate(going):
        for place, (row, token, total) in enumerate(choices, picture * width):
            parents[place], fed[place], weights[place] = (
                picture * rows + row,
                token,
                exp(total - choices[0][2]),
            )
    indexes = np.array([parents, fed], np.int64).reshape(2, -1, width)
    return Beams(indexes[0], indexes[1], np.array(weights, np.float32).reshape(-1, width, 1))
