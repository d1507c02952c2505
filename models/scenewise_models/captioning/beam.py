"""Beam search with GCN-LSTM's late fusion (Yao et al. 2018, section 3.4).

    P(word) = alpha P_semantic(word) + (1 - alpha) P_spatial(word)

The mix is of probabilities, and both branches are fed the word that it chose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.vocabulary import END, START

Step = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float32]]
"""(parents [n], words [n]) -> next-word probabilities [n, vocabulary].

Row k continues row `parents[k]` of the previous call with `words[k]`. In the first call, `parents`
counts the pictures. The step keeps the decoder's state.
"""

Forbidden = Callable[[int, Sequence[int], int], Sequence[int]]
"""(picture, words so far, how many more are allowed) -> the words that may not come next."""


@dataclass(frozen=True)
class BeamOptions:
    width: int = 3
    max_words: int = 20


class Hypothesis(NamedTuple):
    words: tuple[int, ...] = ()
    totals: tuple[float, ...] = (0.0,)
    """The log-probability before the first word, after each word, and after the end if it has ended."""


def late_fusion(semantic: Step, spatial: Step, alpha: float) -> Step:
    return lambda parents, words: alpha * semantic(parents, words) + (1 - alpha) * spatial(parents, words)


def beam_search(
    step: Step, pictures: int, options: BeamOptions, forbidden: Forbidden
) -> list[list[Hypothesis]]:
    """Returns each picture's finished captions, likeliest first. A finished caption leaves the batch."""
    finished: list[list[Hypothesis]] = [[] for _ in range(pictures)]
    beams = [[Hypothesis()] for _ in range(pictures)]
    parents, words = list(range(pictures)), [START] * pictures
    for words_left in range(options.max_words, -1, -1):
        probabilities = step(np.array(parents, dtype=np.int64), np.array(words, dtype=np.int64))
        parents, words, first_row = [], [], 0
        for picture, beam in enumerate(beams):
            if not beam:
                continue
            rows = probabilities[first_row : first_row + len(beam)]
            places = options.width - len(finished[picture])
            beams[picture] = []
            for row, word, total in _best_continuations(
                beam, rows, places, words_left, partial(forbidden, picture)
            ):
                totals = (*beam[row].totals, total)
                if word == END:
                    finished[picture].append(Hypothesis(beam[row].words, totals))
                else:
                    beams[picture].append(Hypothesis((*beam[row].words, word), totals))
                    parents.append(first_row + row)
                    words.append(word)
            first_row += len(beam)
        if not parents:
            break
    return [sorted(found, key=lambda one: -one.totals[-1]) for found in finished]


def _best_continuations(
    beam: list[Hypothesis],
    probabilities: NDArray,
    places: int,
    words_left: int,
    forbidden: Callable[..., Sequence[int]],
) -> list[tuple[int, int, float]]:
    """Returns up to `places` of (row, word, total log-probability)."""
    totals = np.log(np.maximum(probabilities, 1e-30))
    for row, hypothesis in zip(totals, beam, strict=True):
        row += hypothesis.totals[-1]
        row[list(forbidden(hypothesis.words, words_left))] = -np.inf
    if words_left == 0:
        totals[:, END + 1 :] = -np.inf
    flat = totals.ravel()
    places = min(places, flat.size)
    # Each row's best token bounds the worst that is kept, and few others reach that.
    near = np.flatnonzero(flat >= totals.max(1).min()) if len(beam) >= places else np.arange(flat.size)
    best = near[np.argpartition(flat[near], -places)[-places:]]
    best = best[flat[best] > -np.inf]
    rows, words = np.divmod(best, totals.shape[1])
    return list(zip(rows.tolist(), words.tolist(), flat[best].tolist(), strict=True))
