"""Chooses a few names for a picture, by matching pursuit over the lexicon.

    z_n     = v_n . (picture - 0.25 mean picture) + prior_n
    share_n = the softmax of z, summed over n and its kinds, among the names that compete with the best

Each round takes the best name, and broadens it until its share is likely: "a finch" beats the wrong finch.
It then subtracts that name's part from the picture, so that the next round finds the bird feeder and not a
second finch.
"""

from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.naming.lexicon import OWN_TOPIC
from scenewise_models.naming.tables import Floats, NameTables, dot

MOST_NAMES = 5
_CENTRING, _SHARPNESS, _PURSUIT = 0.25, 125.0, 0.7
_SHORTLIST = 48
"""The rounds consider this many names of each topic."""
_PRIOR, _TOPIC_PRIORS = 0.01, {"activities": -0.008, "parts": -0.008, OWN_TOPIC: 0.02}
"""Users' own names are likely in their own pictures. Activities and parts would hide the plain subject."""
_MENTION_PRIOR = 0.004
"""After the first round little of the picture is left, and names that captions often say become likelier."""
_RIVAL_COSINE = 0.5
"""Names this alike compete for the same thing. Less alike ones may well be in the picture together."""
_LEAST_SHARE, _MOST_SHARE, _AT_SCORES, _AT_FAMILIARITIES = 0.35, 0.99, (0.125, 0.15), (0.45, 0.62)
"""A sort of an everyday thing, such as a breed, needs a larger share where it scores low, as a small thing in
a busy picture does. It also does in an everyday snapshot, whose dog is seldom of one breed."""
_LIKELY_ROLE = 0.6
_EVERYDAY_MENTIONS = 30
"""Such a name is not broadened, since "an animal and an animal" says nothing of a cat and a dog."""
_HALF_PRESENT, _PRESENCE_SPREAD, _LEAST_PRESENCE = 0.1, 0.012, 0.2
_UNSAID_MARGIN, _MARGIN, _PRIMATE_MARGIN = 0.005, 0.03, 0.05
"""An animal's name must beat every name for a person by a margin, so that no person is given one.
So must a rare plant or dish, and less so any name that no caption says, since the backbone takes words such
as "angelica" and "rickrack" for people's names."""


class FoundName(NamedTuple):
    name: int
    presence: float
    """The estimated chance that something like it is in the picture."""
    share: float
    """Its share of the probability among the names that compete with it."""

    @property
    def probability(self) -> float:
        """The estimated chance that the name is true of the picture."""
        return self.presence * self.share**0.5


class Namer:
    def __init__(self, tables: NameTables) -> None:
        self.tables, lexicon = tables, tables.lexicon
        self._priors = np.array(
            [_PRIOR * name.prior + _TOPIC_PRIORS.get(name.topic, 0) for name in lexicon.names], np.float32
        )
        self._later_priors = _MENTION_PRIOR * (np.log1p(tables.mentions) - np.log1p(_EVERYDAY_MENTIONS))
        self._is_group = np.array([name.is_group for name in lexicon.names])
        self._is_person = np.array([name.topic == "people" for name in lexicon.names])
        is_rare = np.array([name.topic in ("plants", "food") for name in lexicon.names]) & (
            tables.mentions < _EVERYDAY_MENTIONS
        )
        is_unsaid = np.array([name.topic not in ("people", OWN_TOPIC) for name in lexicon.names]) & (
            tables.mentions == 0
        )
        self._margins = np.select(
            [lexicon.kinds_of("primate"), lexicon.kinds_of("animal") | is_rare, is_unsaid],
            [_PRIMATE_MARGIN, _MARGIN, _UNSAID_MARGIN],
            -1,
        )
        sizes = [len(list(run)) for _, run in groupby(name.topic for name in lexicon.names)]
        self._topics = list(pairwise(accumulate(sizes, initial=0)))

    def query(self, pictures: Floats) -> Floats:
        """Returns what unit picture vectors are scored as."""
        return pictures - _CENTRING * self.tables.mean_picture

    def choose(self, picture: Floats, products: Floats, familiarity: float) -> list[FoundName]:
        """`products` holds the tables' `integers` times the query. The main subject comes first."""
        tables, lexicon = self.tables, self.tables.lexicon
        short, integers, z = self._shortlist(self.query(picture), products)
        lineages, later_priors = lexicon.lineages[short].T.copy(), self._later_priors[short]
        lengths = np.sqrt(np.vecdot(integers, integers))
        residual, found = picture - tables.mean_picture, list[FoundName]()
        while len(found) < MOST_NAMES:
            scores = z + later_priors if found else z
            best = scores.argmax()
            presence = float(
                1 / (1 + np.exp((_HALF_PRESENT - min(z[best], scores[best])) / _PRESENCE_SPREAD))
            )
            if presence < _LEAST_PRESENCE and found:
                break
            direction = integers[best] / lengths[best]
            overlaps = dot(integers, direction)
            rivals = (overlaps / lengths / _RIVAL_COSINE).clip(0, 1)
            weights = np.exp(_SHARPNESS * (scores - scores[best]))
            doubt = max(
                np.interp(z[best], _AT_SCORES, (1, 0)), np.interp(familiarity, _AT_FAMILIARITIES, (0, 1))
            )
            is_a_sort = self._family(int(short[best])) != short[best]
            likely = _LEAST_SHARE + (_MOST_SHARE - _LEAST_SHARE) * doubt * is_a_sort
            name, share = self._broadened(int(short[best]), likely, lineages, weights, rivals)
            found.append(FoundName(name, presence, share))
            part = _PURSUIT * max(residual @ direction, 0)
            residual, z = residual - part * direction, z - part * tables.scales[short] * overlaps
            z[
                (lineages == self._family(name)).any(0) | (short == lexicon.lineages[name, :, None]).any(0)
            ] = -1
        return [one for one in found if not self._is_group[one.name]]

    def _shortlist(self, query: Floats, products: Floats) -> tuple[NDArray[np.int64], Floats, Floats]:
        """Returns the best names, with their `integers` and a z that is exact even if `products` are not."""
        tables, common = self.tables, query @ self.tables.mean_name
        z = products * tables.scales + common + self._priors
        z[z < z[self._is_person].max(initial=0) + self._margins] = -1
        short = np.sort(
            np.concatenate([start + _best(z[start:end], _SHORTLIST) for start, end in self._topics])
        )
        integers = tables.integers[short].astype(np.float32)
        exact = dot(integers, query) * tables.scales[short] + common + self._priors[short]
        return short, integers, np.where(z[short] == -1, z[short], exact)

    def _broadened(
        self, best: int, likely: float, lineages: NDArray, weights: Floats, rivals: Floats
    ) -> tuple[int, float]:
        """Returns the finest name above `best` that is likely, or else `best` itself, with its share."""
        tried = []
        for name in self.tables.lexicon.lineage(best):
            within = (lineages == name).any(0)
            tried.append((name, float(weights[within].sum() / (weights @ np.maximum(rivals, within)))))
            if self._is_person[name]:  # A role such as "singer" is easily guessed from a face alone.
                settled = tried[-1][1] >= _LIKELY_ROLE or self.tables.lexicon.names[name].parent < 0
            else:
                settled = tried[-1][1] >= likely or self.tables.mentions[name] >= _EVERYDAY_MENTIONS
            if settled and not self._is_group[name]:
                return tried[-1]
        return tried[0]

    def _family(self, name: int) -> int:
        """Returns the name whose kinds may not be chosen after `name`, such as "dog" after "spaniel"."""
        lineage = list(self.tables.lexicon.lineage(name))
        everyday = (one for one in lineage[:-1] if self.tables.mentions[one] >= _EVERYDAY_MENTIONS)
        return next(everyday, name)


def _best(scores: NDArray, count: int) -> NDArray[np.int64]:
    return np.argpartition(-scores, min(count, len(scores) - 1))[: count + 1]
