"""The hits of a search come in three groups, each in order of score.

1. Photos whose id, metadata, details or edited caption hold every main word of the query.
2. Photos that score at least the floor.
3. Photos under the floor that hold every word, once the model's caption is counted too.

The model's caption therefore adds hits, but never moves one.
"""

from collections.abc import Callable
from operator import itemgetter

from scenewise.domain.queries import Found, Query
from scenewise.storage.sql.snapshot import Snapshot

Scored = list[tuple[int, float]]
"""A list of photo keys and their scores, best first."""
Nearest = Callable[[int, set[int] | None], Scored]
"""An index scores the best `count` of the keys `among`, or if that is None, of those that pass the filter."""


def rank(snapshot: Snapshot, query: Query, nearest: Nearest) -> Found:
    options = query.options
    wanted = options.offset + options.limit
    excluded = snapshot.keys_of(query.excluded_ids) if query.excluded_ids else set()

    def with_words(*, by_person: bool) -> set[int]:
        keys = snapshot.keys_with_words(query.text, by_person=by_person) - excluded
        return keys & snapshot.keys_matching(options.filter) if keys and options.filter else keys

    def best(count: int, among: set[int] | None) -> Scored:
        least = options.min_score
        return [(key, score) for key, score in nearest(count, among) if least is None or score >= least]

    exact = with_words(by_person=True)
    first = best(wanted, exact)
    placed = exact | excluded
    others = [(key, score) for key, score in best(wanted + len(excluded), None) if key not in placed]
    if others:  # The exact hits' scores are raised, so that scores never rise down the list.
        first = [(key, max(score, others[0][1])) for key, score in first]
    kept = [(key, score) for key, score in others if query.floor is None or score >= query.floor]
    if len(kept) < len(others) and len(first) + len(kept) < wanted:
        kept += best(wanted, with_words(by_person=False) - exact - {key for key, _ in kept})
    page = snapshot.hits((first + kept)[options.offset : wanted], exact)
    return Found(page, len(first + kept), len(first + kept) < wanted)


def best_of(scores: dict[int, float], limit: int) -> Scored:
    """Return the best scores. Ties are in the order of their keys."""
    return sorted(sorted(scores.items()), key=itemgetter(1), reverse=True)[:limit]
