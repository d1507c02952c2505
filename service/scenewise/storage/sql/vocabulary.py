"""Which values a collection's photos have. Each question takes a short transaction of its own."""

from collections.abc import Sequence

import sqlalchemy as sa

from scenewise.domain.filters import Condition, Range
from scenewise.storage.sql import terms
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import open_photos
from scenewise.storage.sql.postings import EVERY_KEY, matching_keys
from scenewise.storage.sql.schema import photos, postings
from scenewise.storage.sql.selecting import keys_passing

_MAX_VALUES = _MOST_COUNTED = 20_000
_TERMS = sa.select(postings.c.term).where(postings.c.collection_key == sa.bindparam("collection")).limit(1)
_ANY = _TERMS.where(postings.c.term.in_(sa.bindparam("terms")))


def _following(term: sa.ColumnElement[bytes]) -> sa.Select:
    end = sa.bindparam("end", type_=sa.LargeBinary)
    return _TERMS.where(postings.c.term > term, postings.c.term < end).order_by(postings.c.term)


_FIRST = _following(sa.bindparam("start", type_=sa.LargeBinary))
# This steps from each term to the next, so its cost does not grow with the number of photos.
_STEP = sa.select(_FIRST.scalar_subquery().label("term")).cte("steps", recursive=True)
_NEXT = _following(_STEP.c.term).correlate(_STEP).scalar_subquery()
_STEPS = _STEP.union_all(sa.select(_NEXT).where(_STEP.c.term.is_not(None)))
_DISTINCT = sa.select(_STEPS.c.term).where(_STEPS.c.term.is_not(None)).limit(_MAX_VALUES)


class Vocabulary:
    def __init__(self, database: Database, collection: str) -> None:
        self._database, self._collection = database, collection

    def has(self, fields: Sequence[str], values: Sequence[str]) -> bool:
        """Tell whether any photo has any of the values in any of the fields."""
        sought = [terms.value_term(field, value) for field in fields for value in values]
        return bool(self._scalars(_ANY, terms=sought))

    def has_any(self, field: str) -> bool:
        prefix = terms.field_prefix(field)
        return bool(self._scalars(_FIRST, start=prefix, end=prefix + terms.END))

    def values(self, field: str) -> list[str]:
        """Return a field's strings as they are compared, so a name is in lower case and has no accents."""
        prefix = terms.type_prefix(field, "")
        found = self._scalars(_DISTINCT, start=prefix, end=prefix + terms.END)
        return [term.removeprefix(prefix).decode(errors="ignore") for term in found]

    def count(self, condition: Condition, at_most: int | None = None) -> int:
        matching = matching_keys(condition).limit(at_most).subquery()
        return self._scalars(sa.select(sa.func.count()).select_from(matching))[0]

    def is_mostly_southern(self) -> bool:
        """Tell whether more photos were taken south of the equator than north of it.

        If both sides have very many, the latest photos decide.
        """
        halves = [Range("place.latitude", {side: 0}) for side in ("lt", "gt")]
        south = self.count(halves[0], at_most=_MOST_COUNTED)
        north = self.count(halves[1], at_most=south)
        if north == _MOST_COUNTED:
            with open_photos(self._database, self._collection) as rows:
                latest = (
                    rows.execute(EVERY_KEY.order_by(photos.c.key.desc()).limit(_MOST_COUNTED)).scalars().all()
                )
                south, north = (len(keys_passing(rows, half, latest)) for half in halves)
        return north < south

    def _scalars(self, statement: sa.Select, **parameters: object) -> Sequence:
        with open_photos(self._database, self._collection) as rows:
            return rows.execute(statement, **parameters).scalars().all()
