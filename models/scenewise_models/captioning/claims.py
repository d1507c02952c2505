"""Estimates whether each phrase of a caption is true, so that the caption can stop before a doubtful one.

    P(phrase j is true | those before it are) = sigmoid(w . features_j)

A caption's confidence is the product over its phrases. There is one w for the first phrase and one for the
later ones. They are fitted to captions of validation pictures that were graded phrase by phrase.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log, log1p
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

    def about(self, found: Recognition, trust: Floats) -> "PictureClaims":
        names = [one.name for one in found.names]
        return PictureClaims(
            self._grammar,
            found,
            trust,
            self._grounding.vectors,
            NAME_WEIGHT * unit(self._tables.vectors(names)),
            self._mentions[names].tolist(),
            unit(found.picture - self._grounding.mean_picture),
        )


@dataclass(frozen=True)
class PictureClaims:
    """What the features of all of one picture's captions have in common."""

    grammar: Grammar
    found: Recognition
    trust: Floats
    word_vectors: Floats
    name_vectors: Floats
    mentions: list[float]
    direction: Floats

    def features(self, caption: Hypothesis, ends: Sequence[int]) -> list[PhraseFeatures]:
        """`ends` holds the length of the caption at the end of each phrase."""
        tokens, size = caption.words, len(self.word_vectors)
        vectors = np.empty((len(tokens), len(self.direction)), np.float32)
        for place, token in enumerate(tokens):
            vectors[place] = (
                self.word_vectors[token] if token < size else self.name_vectors[(token - size) // 2]
            )
        alone = self._agreements(vectors)
        so_far = self._agreements(np.array([vectors[:end].sum(0) for end in ends]))
        trust, phrases = self.trust[list(tokens)].tolist(), []
        for (start, end), agreement in zip(pairwise([0, *ends]), so_far, strict=True):
            said = tokens[start:end]
            nouns = [one for one, token in zip(alone[start:], said, strict=False) if self._is_noun(token)]
            nodes = [(token - size) // 2 for token in said if token >= size]
            only_copies = not start and nodes and len(set(said) - self.grammar.function_words) == 1
            phrases.append(
                PhraseFeatures(
                    constant=1,
                    agreement=agreement,
                    weakest_noun=min(nouns, default=0.1),
                    log_probability=0 if only_copies else caption.totals[end] - caption.totals[start],
                    log_trust=log(max(min(trust[start:end]), LEAST_TRUST)),
                    log_share=log(min((self.found.names[node].share for node in nodes), default=1)),
                    log_mentions=log1p(
                        min((self.mentions[node] for node in nodes), default=_MENTIONS_OF_A_WORD)
                    ),
                    familiarity=self.found.familiarity,
                )
            )
        return phrases

    def _is_noun(self, token: int) -> bool:
        return token >= len(self.word_vectors) or token in self.grammar.nouns

    def _agreements(self, vectors: Floats) -> list[float]:
        return (dot(vectors, self.direction) / (np.sqrt(np.vecdot(vectors, vectors)) + 1e-9)).tolist()


def phrase_probabilities(
    phrases: Sequence[PhraseFeatures], weights: Sequence[Sequence[float]]
) -> NDArray[np.float64]:
    first, later = weights
    logits = (np.array(phrases, float) * [first, *[later] * (len(phrases) - 1)]).sum(1)
    return 1 / (1 + np.exp(-logits))
