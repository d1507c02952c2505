"""Constrained decoding that says "person" or "child": a photo does not tell anybody's gender."""

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import Step
from scenewise_models.captioning.vocabulary import Vocabulary

_SAID_INSTEAD = {
    "person": "man woman lady guy gentleman dude businessman businesswoman policeman fireman fisherman "
    "salesman cowboy cowgirl bride groom mother father mom dad grandmother grandfather wife husband "
    "waiter waitress actress",
    "people": "men women ladies guys gentlemen businessmen policemen firemen fishermen cowboys males females",
    "child": "boy girl son daughter",
    "children": "boys girls sons daughters brothers sisters",
    "their": "his her",
    "them": "him",
    "themselves": "himself herself",
}
_NEVER_SAID = "he she male female hers mans womans mens womens brother sister"


class NeutralPeople:
    """Moves each gendered word's probability to its neutral one, so that the beam weighs people as before."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        place = {word: number for number, word in enumerate(vocabulary.words)}

        def known(words: str) -> list[int]:
            return [place[word] for word in words.split() if word in place]

        self._moves = {place[word]: known(others) for word, others in _SAID_INSTEAD.items() if word in place}
        self._gendered = known(" ".join([_NEVER_SAID, *_SAID_INSTEAD.values()]))

    def __call__(self, step: Step) -> Step:
        def neutral_step(parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
            probabilities = step(parents, words).copy()
            for neutral, gendered in self._moves.items():
                probabilities[:, neutral] += probabilities[:, gendered].sum(1)
            probabilities[:, self._gendered] = 0
            return probabilities

        return neutral_step
