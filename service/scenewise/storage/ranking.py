"""One search: the order of its hits, from vector scores, exact words, a filter and a floor.

1. Photos whose id, metadata or edited caption holds every word of the query.
2. Photos that score at least the floor.
3. Photos under the floor that hold every word, with the model's caption counted too.

Each group is in order of score. The model's caption thus adds hits, but never moves one.
"""

from collections.abc import Callable

import sqlalchemy as sa

from scenewise.storage.exact_words import holding_words
from scenewise.storage.index import Scored
from scenewise.storage.records import Hit, Query
from scenewise.storage.rows import IN_COLLECTION, Owner
from scenewise.storage.schema import photos

Nearest = Callable[[int, set[int] | None], Scored]
"""Gives so many of the best keys: among those given, or among all."""

_KEYS_OF = sa.select(photos.c.key).where(IN_COLLECTION, photos.c.id.in_(sa.bindparam("ids")))
_SHOWN = sa.select(
    *photos.c["key", "id", "caption", "confidence", "width", "height", "taken", "metadata"],
    photos.c.model_caption.is_not(None).label("caption_edited"),
).where(photos.c.key.in_(sa.bindparam("keys")))


def rank(connection: sa.Connection, owner: Owner, query: Query, nearest: Nearest) -> list[Hit]:
    scope, here = query.scope, {"collection": owner.key}
    wanted = scope.offset + scope.limit
    allowed = set(connection.scalars(scope.filter.keys, here).all()) if scope.filter else None
    unwanted = set(connection.scalars(_KEYS_OF, {**here, "ids": query.without})) if query.without else set()

    def holding(*, by_person: bool) -> set[int]:
        keys = holding_words(connection, owner.key, query.text, by_person=by_person) - unwanted
        return keys if allowed is None else keys & allowed

    def best(count: int, among: set[int] | None) -> Scored:
        least = scope.min_score
        return [(key, score) for key, score in nearest(count, among) if least is None or score >= least]

    exact = holding(by_person=True)
    first = best(wanted, exact)
    others = [
        hit for hit in best(wanted + len(unwanted), allowed) if not (hit[0] in exact or hit[0] in unwanted)
    ]
    if others:  # Scores never rise down the list.
        first = [(key, max(score, others[0][1])) for key, score in first]
    kept = [(key, score) for key, score in others if query.floor is None or score >= query.floor]
    if len(kept) < len(others) and len(first) + len(kept) < wanted:
        kept += best(wanted, holding(by_person=False) - exact - {key for key, _ in kept})

    page = (first + kept)[scope.offset : wanted]
    rows = connection.execute(_SHOWN, {"keys": [key for key, _ in page]})
    shown = {fields.pop("key"): fields for fields in (row._asdict() for row in rows)}
    return [Hit(score=score, exact=key in exact, **shown[key]) for key, score in page]
