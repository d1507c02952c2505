"""Beam search with GCN-LSTM's late fusion (Yao et al. 2018, section 3.4).

    P(word) = alpha P_semantic(word) + (1 - alpha) P_spatial(word)

The mix is of probabilities, and both branches are fed the word that it chose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.vocabulary import END, START

Step = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float32]]
"""(parents [n], words [n]) -> next-word probabilities [n, vocabulary].

Row k continues row `parents[k]` of the previous call with `words[k]`. In the first call, `parents`
counts the pictures. The step keeps the decoder's state.
"""

Forbidden = Callable[[Sequence[int], int], Sequence[int]]
"""(words so far, how many more are allowed) -> the words that may not come next."""


@dataclass(frozen=True)
class BeamOptions:
    width: int = 3
    max_words: int = 20
    length_power: float = 0.0
    """Finished captions are ranked by log P / length ** length_power."""


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[int, ...] = ()
    log_probability: float = 0.0
    bonus: float = 0.0
    """What reranking adds to its score."""

    def score(self, length_power: float) -> float:
        return self.per_word(length_power) + self.bonus

    def per_word(self, power: float = 1.0) -> float:
        """Returns the log-probability over the length, end token included, raised to `power`."""
        return self.log_probability / (len(self.words) + 1) ** power

    @property
    def features(self) -> tuple[float, float, float]:
        """The inputs of the confidence model."""
        return self.per_word(), self.log_probability, self.bonus


def late_fusion(semantic: Step, spatial: Step, alpha: float) -> Step:
    return lambda parents, words: alpha * semantic(parents, words) + (1 - alpha) * spatial(parents, words)


def beam_search(
    step: Step, pictures: int, options: BeamOptions, forbidden: Forbidden
) -> list[list[Hypothesis]]:
    """Returns each picture's finished captions, best first. A finished caption leaves the batch."""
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
            for row, word, total in _best_continuations(beam, rows, places, words_left, forbidden):
                if word == END:
                    finished[picture].append(Hypothesis(beam[row].words, total))
                else:
                    beams[picture].append(Hypothesis((*beam[row].words, word), total))
                    parents.append(first_row + row)
                    words.append(word)
            first_row += len(beam)
        if not parents:
            break
    return [sorted(found, key=lambda one: -one.score(options.length_power)) for found in finished]


def _best_continuations(
    beam: list[Hypothesis], probabilities: NDArray, places: int, words_left: int, forbidden: Forbidden
) -> list[tuple[int, int, float]]:
    """Returns up to `places` of (row, word, total log-probability)."""
    totals = np.log(np.maximum(probabilities, 1e-30))
    for row, hypothesis in zip(totals, beam, strict=True):
        row += hypothesis.log_probability
        row[list(forbidden(hypothesis.words, words_left))] = -np.inf
    if words_left == 0:
        totals[:, END + 1 :] = -np.inf
    flat = totals.ravel()
    places = min(places, flat.size)
    best = np.argpartition(flat, -places)[-places:]
    best = best[flat[best] > -np.inf]
    rows, words = np.divmod(best, totals.shape[1])
    return list(zip(rows.tolist(), words.tolist(), flat[best].tolist(), strict=True))
