"""Estimates whether a sentence could be published as it stands, which is a detailed caption's confidence.

    P(it is true, well formed and tells the subject) = sigmoid(w . evidence)

`training/detailed.py` fits w to sentences about validation pictures, which were graded one by one.
"""

from typing import NamedTuple

import numpy as np


class Evidence(NamedTuple):
    constant: float
    agreement: float
    """The backbone's cosine of the sentence and the picture, in tenths, as is the next."""
    behind_the_best: float
    """How much better another of the picture's sentences agrees."""
    surprise: float
    """Minus SmolVLM's log-probability of the words that it chose, in tens."""
    greatest_surprise: float
    words_lacking: float
    """How far it falls short of a telling length."""
    shared: float
    """The share of its words that another draft has too."""
    name_surprise: float
    """How unlikely SmolVLM found our name, in tens, if it was made to say it."""
    is_graphic: float
    quotes: float
    """It is of a graphic, and the words that were read will follow it."""


WEIGHTS = Evidence(
    constant=1.14,
    agreement=0.86,
    behind_the_best=-1.43,
    surprise=-1.55,
    greatest_surprise=-0.22,
    words_lacking=-0.81,
    shared=0.73,
    name_surprise=-0.59,
    is_graphic=-1.33,
    quotes=0.44,
)


def chance(evidence: Evidence) -> float:
    return float(1 / (1 + np.exp(-np.dot(WEIGHTS, evidence))))
