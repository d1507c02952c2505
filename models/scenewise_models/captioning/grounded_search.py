"""The beam search, held to the picture by the scores of `networks.grounding`.

    P'(word)           = trust_word P(word), renormalised
    agreement(caption) = sum of its words' fit / sqrt(sum of their mass)

The first keeps out objects that are not there. The second is near the cosine of the picture and the
caption's bag of words, and picks the most telling of the finished captions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import BeamOptions, Forbidden, Hypothesis, Step, beam_search

_AGREEMENT_WEIGHT = 2.0


class Grounds(NamedTuple):
    """Each [pictures, words]."""

    trust: NDArray[np.float32]
    fit: NDArray[np.float32]
    mass: NDArray[np.float32]


def grounded_search(
    step: Step, grounds: Grounds, options: BeamOptions, forbidden: Forbidden
) -> list[list[Hypothesis]]:
    """Each picture's finished captions, best first."""
    pictures = np.arange(len(grounds.trust))

    def trusting_step(parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
        nonlocal pictures
        pictures = pictures[parents]
        weighted = step(parents, words) * grounds.trust[pictures]
        return weighted / weighted.sum(1, keepdims=True)

    def judged(picture: int, caption: Hypothesis) -> Hypothesis:
        said = list(set(caption.words))
        agreement = grounds.fit[picture, said].sum() / np.sqrt(grounds.mass[picture, said].sum() + 1e-6)
        return replace(caption, bonus=_AGREEMENT_WEIGHT * float(agreement))

    return [
        sorted((judged(picture, one) for one in found), key=lambda one: -one.merit(options.length_power))
        for picture, found in enumerate(beam_search(trusting_step, len(pictures), options, forbidden))
    ]
