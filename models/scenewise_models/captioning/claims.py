"""Estimates whether each phrase of a caption is true, so that the caption can stop before a doubtful one.

    P(phrase j is true | those before it are) = sigmoid(w . features_j)

A caption's confidence is the product over its phrases. There is one w for the first phrase and one for the
later ones. They are fitted to captions of validation pictures that were graded phrase by phrase.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import Hypothesis
from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.grounding import LEAST_TRUST, NAME_WEIGHT, Grounding
from scenewise_models.naming.lexicon import OWN_TOPIC
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats, NameTables, dot, unit

_MENTIONS_OF_A_WORD, _MENTIONS_OF_AN_OWN_NAME = 3000, 100
"""A phrase that copies no name counts as if its name were this common, and so does a user's own name."""


class PhraseFeatures(NamedTuple):
    constant: float
    agreement: float
    """The caption's agreement with the picture, up to the end of this phrase."""
    weakest_noun: float
    """The least agreement of any one of its nouns."""
    log_probability: float
    """The decoders' log-probability of it. It is 0 for an opening that only copies a name."""
    log_trust: float
    """The log of the least trust in any of its tokens."""
    log_share: float
    """The log of the least share of any name that it copies."""
    log_mentions: float
    """The log of how often captions say the rarest name that it copies."""
    familiarity: float


class Claims:
    def __init__(self, grammar: Grammar, grounding: Grounding, tables: NameTables) -> None:
        self._grammar, self._grounding, self._tables = grammar, grounding, tables
        is_own = [name.topic == OWN_TOPIC for name in tables.lexicon.names]
        self._mentions = np.where(is_own, _MENTIONS_OF_AN_OWN_NAME, tables.mentions)

    def _token_vectors(self, tokens: Sequence[int], found: Recognition) -> Floats:
        words, names = self._grounding.vectors, [one.name for one in found.names]
        copies = NAME_WEIGHT * unit(self._tables.vectors(names))
        return np.array(
            [words[one] if one < len(words) else copies[(one - len(words)) // 2] for one in tokens],
            np.float32,
        )

    def _agreements(self, vectors: Floats, found: Recognition) -> Floats:
        return dot(unit(vectors), unit(found.picture - self._grounding.mean_picture))

    def features(
        self, caption: Hypothesis, ends: Sequence[int], found: Recognition, trust: Floats
    ) -> list[PhraseFeatures]:
        """`ends` holds the length of the caption at the end of each phrase."""
        tokens, size = caption.words, len(self._grounding.vectors)
        vectors = self._token_vectors(tokens, found)
        alone, so_far = self._agreements(vectors, found), self._agreements(vectors.cumsum(0), found)
        phrases = []
        for start, end in pairwise([0, *ends]):
            said = tokens[start:end]
            nouns = [token >= size or token in self._grammar.nouns for token in said]
            copied = [found.names[(token - size) // 2] for token in said if token >= size]
            only_copies = not start and copied and len(set(said) - self._grammar.function_words) == 1
            mentions = min((self._mentions[one.name] for one in copied), default=_MENTIONS_OF_A_WORD)
            phrases.append(
                PhraseFeatures(
                    constant=1,
                    agreement=so_far[end - 1],
                    weakest_noun=min(alone[start:end][nouns], default=0.1),
                    log_probability=0 if only_copies else caption.totals[end] - caption.totals[start],
                    log_trust=np.log(max(trust[list(said)].min(), LEAST_TRUST)),
                    log_share=np.log(min((one.share for one in copied), default=1)),
                    log_mentions=np.log1p(mentions),
                    familiarity=found.familiarity,
                )
            )
        return phrases


def phrase_probabilities(
    phrases: Sequence[PhraseFeatures], weights: Sequence[Sequence[float]]
) -> NDArray[np.float64]:
    first, later = weights
    logits = (np.array(phrases, float) * [first, *[later] * (len(phrases) - 1)]).sum(1)
    return 1 / (1 + np.exp(-logits))
