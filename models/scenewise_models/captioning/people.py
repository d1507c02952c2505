"""What a caption may say of people. A picture does not tell anybody's origin, faith, health or gender."""

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import Step
from scenewise_models.captioning.vocabulary import Vocabulary

_SENSITIVE = (
    "african african-american arab arabic asian caucasian chinese european hispanic indian "
    "japanese korean latina latino mexican native oriental ethnic foreign foreigner gypsy tribal tribe "
    "tribesman eastern amish buddhist catholic christian hindu islamic jew jewish muslim sikh religious "
    "monk monks nun nuns priest priests pope rabbi imam pastor hijab burka burqa turban yarmulke "
    "blind crippled deaf disabled handicapped injured sick ill patient patients pregnant drunk "
    "dead midget dwarf fat obese overweight chubby heavyset skinny ugly creepy crazy "
    "beggar homeless poor refugee refugees peasant slum "
    "criminal gangster inmate prisoner prisoners thief terrorist arrested "
    "sexy sexual naked nude topless scantily seductive breast breasts cleavage butt gay lesbian transgender "
    "obama trump jesus hitler"
)
SENSITIVE_WORDS = frozenset(_SENSITIVE.split())
"""Training leaves out every sentence that holds one, so the shipped decoders do not know them."""
COLOURS_OF_SKIN = ("black", "white", "brown", "yellow", "dark", "colored")
"""None of these may come straight before one of PEOPLE."""
SAID_INSTEAD = {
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
_NEVER_SAID = "he she male female hers mans womans mens womens brother sister bridesmaid ballerina"
GENDERED_WORDS = frozenset(" ".join([_NEVER_SAID, *SAID_INSTEAD.values()]).split())
PEOPLE = GENDERED_WORDS | {
    *SAID_INSTEAD,
    "kid",
    "kids",
    "baby",
    "toddler",
    "teenager",
    "couple",
    "family",
    "player",
}


class NeutralPeople:
    """Moves each gendered word's probability to its neutral one, so that the beam weighs people as before."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._moves = {
            vocabulary.ids[word]: list(vocabulary.known(others.split()))
            for word, others in SAID_INSTEAD.items()
            if word in vocabulary.ids
        }
        self._gendered = list(vocabulary.known(GENDERED_WORDS))

    def __call__(self, step: Step) -> Step:
        def neutral_step(parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
            probabilities = step(parents, words).copy()
            for neutral, gendered in self._moves.items():
                probabilities[:, neutral] += probabilities[:, gendered].sum(1)
            probabilities[:, self._gendered] = 0
            return probabilities

        return neutral_step
