"""Estimates whether a sentence could be published as it stands, which is a detailed caption's confidence.

    P(it is true, well formed and tells the subject) = sigmoid(w . evidence)

`training/detailed.py` fits w to sentences about validation pictures, which were graded one by one.
"""

from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    constant: float
    agreement: float
    """The backbone's cosine of the sentence and the picture, in tenths, as are the next two."""
    behind_the_best: float
    """How much better another of the picture's sentences agrees."""
    last_phrase_gain: float
    """What the last phrase added to the agreement."""
    surprise: float
    """Minus SmolVLM's log-probability of the words that it chose, in tens."""
    greatest_surprise: float
    words_lacking: float
    """How far it falls short of a telling length."""
    shared: float
    """The share of its words that another draft has too."""
    name_probability: float
    """That of our name for the subject, if the sentence has it."""
    name_surprise: float
    """How unlikely SmolVLM found our name, in tens, if it was made to say it."""
    is_graphic: float
    kind_probability: float
    """That of a graphic's or an artwork's kind, if the sentence begins with it."""
    quotes: float
    """It is of a graphic, and the words that were read will follow it."""


WEIGHTS = Evidence(0, 1, -2, 0, -1, 0, -0.5, 0, 1, 0, -1, 1, 1)


def chance(evidence: Evidence) -> float:
    return float(1 / (1 + np.exp(-np.dot(WEIGHTS, evidence))))
