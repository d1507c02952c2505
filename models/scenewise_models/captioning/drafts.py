"""Turns the beam's captions into what is worth saying: each is cut before its first doubtful phrase."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.beam import Hypothesis
from scenewise_models.captioning.claims import PictureClaims, phrase_probabilities
from scenewise_models.captioning.grammar import Grammar
from scenewise_models.manifest import Manifest
from scenewise_models.naming.lexicon import Lexicon, Name
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats

_SUBJECT_BONUS, _TRUTH_WEIGHT = 0.5, 0.3
"""A caption gains the first, times the name's probability, by naming the main subject. It gains the second
times the log of its chance of being true."""
_THING_WEIGHT, _COUNT_WEIGHT = 0.25, 0.01
_EVERYDAY, _SHARES_OF_THE_BAR = (0.52, 0.58), (1, 0.3)
_DOUBTFUL = 0.7
"""A whole draft is doubtful below this share of the bar."""
_LIKELY_NAME, _LIKELY_PERSON = 0.65, 0.75
_LINKS = {"activities": "at", "places": "at", "buildings": "near", "clothing": "wearing"}
"""The word that joins a person to a name of that topic. For any other topic it is "with"."""


class Draft(NamedTuple):
    tokens: tuple[int, ...]
    confidence: float
    is_one_phrase: bool = True


def phrase_bar(
    manifest: Manifest, found: Recognition, scores: Floats, are_people: NDArray[np.bool_]
) -> float:
    """Returns the chance that a phrase needs. The arrays describe the picture's regions but the whole one.

    The bar is lower for an everyday photo, where a wrong phrase is mostly a near miss. Such a photo is like
    the training photos, and the detector is sure of things in it.
    """
    surest_thing, count = scores[~are_people].max(initial=0), (scores >= manifest.object_floor).sum()
    everyday = found.familiarity + _THING_WEIGHT * surest_thing + _COUNT_WEIGHT * count
    share = 0 if manifest.house_style else np.interp(everyday, _EVERYDAY, _SHARES_OF_THE_BAR)
    return float(share * manifest.phrase_bar)


@dataclass(frozen=True)
class Drafter:
    """It drafts the captions of one picture."""

    grammar: Grammar
    claims: PictureClaims
    lexicon: Lexicon
    manifest: Manifest
    found: Recognition
    bar: float
    most_words: int

    def drafts(self, hypotheses: Sequence[Hypothesis]) -> list[Draft]:
        """Returns the best first. No two have the same content words."""
        scored = filter(None, map(self._shortened, hypotheses))
        drafts = [draft for _, draft in sorted(scored, key=lambda pair: -pair[0])]
        if self.found.names and not self.manifest.house_style:
            drafts = self._with_the_subject(drafts)
        distinct: dict[frozenset[int], Draft] = {}
        for draft in drafts:
            distinct.setdefault(frozenset(draft.tokens) - self.grammar.function_words, draft)
        return list(distinct.values())

    @cached_property
    def _names(self) -> list[int]:
        return [one.name for one in self.found.names]

    def _shortened(self, caption: Hypothesis) -> tuple[float, Draft] | None:
        """Keeps the first phrase, and each further one that is likely and fits. Returns a score too."""
        ends, kept = self.grammar.phrase_ends(caption.words, self._names), None
        features = self.claims.features(caption, ends)
        chances = phrase_probabilities(features, self.manifest.claim_weights)
        for end, chance, confidence in zip(ends, chances, chances.cumprod().tolist(), strict=True):
            if (kept and chance < self.bar) or not self._fits(caption.words[:end]):
                break
            kept = Draft(caption.words[:end], confidence, is_one_phrase=kept is None)
        if kept is None:
            return None
        score = (
            caption.totals[-1] / (len(caption.words) + 1) ** self.manifest.length_power
            + self.manifest.agreement_weight * features[-1].agreement
            + (0 if self.manifest.house_style else _TRUTH_WEIGHT * np.log(chances).sum())
            + (_SUBJECT_BONUS * self.found.names[0].probability if self._says_the_subject(kept) else 0)
        )
        return score, kept

    def _with_the_subject(self, drafts: list[Draft]) -> list[Draft]:
        """The subject's name leads where the best draft is doubtful, or was cut before it said the name."""
        subject, name = self._name_alone(0), self._name(0)
        if not (subject and drafts):
            return [subject] if subject else drafts
        best = drafts[0]
        was_lost = best.is_one_phrase and not self._says_the_subject(best)
        if best.is_one_phrase and self._is_a_likely_person(best):
            is_a_role = name.topic == "people" and name.parent >= 0 and len(best.tokens) == 2
            role = (
                [subject]
                if was_lost and is_a_role and self.found.names[0].probability >= _LIKELY_PERSON
                else []
            )
            return [*self._with_a_name(best), *role, *drafts, subject]
        is_doubtful = best.confidence < min(_DOUBTFUL * self.bar, subject.confidence)
        leads = is_doubtful or (was_lost and subject.confidence >= _LIKELY_NAME)
        return [subject, *drafts] if leads and name.topic != "parts" else [*drafts, subject]

    def _is_a_likely_person(self, opening: Draft) -> bool:
        last = self.grammar.name_of(opening.tokens[-1], self._names)
        is_person = last is not None and self.lexicon.names[last].topic == "people"
        return is_person and opening.confidence >= _LIKELY_PERSON

    def _with_a_name(self, person: Draft) -> list[Draft]:
        """Turns "a man" into "a man with a cello" or "a man ice fishing", if such a name is likely."""
        ids = self.grammar.vocabulary.ids
        for node, one in enumerate(self.found.names):
            name = self._name(node)
            if name.topic in ("people", "parts") or name.parent < 0 or one.presence < _LIKELY_NAME:
                continue
            alone = self._name_alone(node)
            if alone and alone.confidence >= _LIKELY_NAME:
                link = ids.get(_LINKS.get(name.topic, ""), ids["with"])
                added = alone.tokens[1:] if self.grammar.is_verb(one.name) else (link, *alone.tokens)
                joined = Draft(person.tokens + added, person.confidence * alone.confidence)
                return [joined] if self._fits(joined.tokens) else []
        return []

    def _name_alone(self, node: int) -> Draft | None:
        vocabulary = self.grammar.vocabulary
        scored = self._shortened(Hypothesis((vocabulary.ids["a"], len(vocabulary) + 2 * node), (0.0,) * 4))
        return scored[1] if scored else None

    def _name(self, node: int) -> Name:
        return self.lexicon.names[self._names[node]]

    def _says_the_subject(self, draft: Draft) -> bool:
        return any(token - len(self.grammar.vocabulary) in (0, 1) for token in draft.tokens)

    def _fits(self, tokens: Sequence[int]) -> bool:
        return self.grammar.fits(tokens, self._names, self.most_words)
