"""What ranking asks of any index."""

from operator import itemgetter
from typing import Protocol

from scenewise.storage.sql.key_sets import PhotoSet

Scores = dict[int, float]
"""Photos' exact scores by their keys."""


class Nearest(Protocol):
    """One vector's search of an index."""

    scored: Scores
    """Every score that has been worked out so far."""

    def best(self, limit: int, among: PhotoSet) -> Scores:
        """Return so many of these photos, the best first. Asking again costs little."""


def best_of(scores: Scores, limit: int) -> Scores:
    """Return the best scores. Ties are in the order of their keys."""
    return dict(sorted(sorted(scores.items()), key=itemgetter(1), reverse=True)[:limit])
