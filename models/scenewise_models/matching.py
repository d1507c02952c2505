"""Which photos really match a text, as opposed to being the least wrong ones.

Two questions are asked. Does anything match? The best score must pass a bar, unless the model has itself
named the thing in some photo. Which photos match? Those do that score near the best, or that were so named.

    bar = 0.07 + 0.0062 ln(photos), kept within 0.085 to 0.12, + 1.1 max(0, vagueness - 0.032)

The bar grows because the best of many wrong photos scores more than the best of a few. Nonsense scores
fairly well with every photo, which `vagueness` measures. The numbers were chosen on validation photos.
"""

import math
from dataclasses import dataclass

_LEAST_SCORE = 0.085
"""Below this, a photo whose words do not name the thing seldom shows it."""
DOUBTFUL_SCORE = 0.07
"""From this score up a photo may show the thing, so a search that does not want it leaves the photo out."""
CLEAR_SCORE = 0.125
"""A text that some photo answers this well names something that can be seen."""
_BAR_FOR_ONE, _BAR_GROWTH, _HIGHEST_BAR = 0.07, 0.0062, 0.12
_USUAL_VAGUENESS, _VAGUENESS_WEIGHT = 0.032, 1.1
_NEAR_SHARE, _STRONG_SHARE = 0.7, 0.85


@dataclass(frozen=True)
class MatchRule:
    floor: float
    """A photo in which the model has named the thing matches from this score up."""
    vagueness: float
    """The text's cosine with the mean picture."""

    def cut(self, best: float, photos: int, *, is_named: bool) -> float:
        """Return the least score at which a photo matches by its score alone. It may be infinite."""
        bar = min(max(_BAR_FOR_ONE + _BAR_GROWTH * math.log(max(photos, 1)), _LEAST_SCORE), _HIGHEST_BAR)
        if not is_named and best < bar + _VAGUENESS_WEIGHT * max(0, self.vagueness - _USUAL_VAGUENESS):
            return math.inf
        return max(_LEAST_SCORE, _NEAR_SHARE * best)


def is_strong(score: float, best: float) -> bool:
    return score >= max(_LEAST_SCORE, _STRONG_SHARE * best)
