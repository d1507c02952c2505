"""Statements on the comparisons by which duplicates are found."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from scenewise.domain.duplicates import Duplicate, Link, Linked, Match, Relation
from scenewise.domain.queries import Floats
from scenewise.storage.objects import Objects
from scenewise.storage.sql.column_types import unpack_vector
from scenewise.storage.sql.object_rows import PREVIEW, preview_in
from scenewise.storage.sql.photo_rows import IN_COLLECTION, PhotoRows
from scenewise.storage.sql.postings import EVERY_KEY
from scenewise.storage.sql.schema import comparisons, photos, previews, vectors

_KEYS_AT_ONCE = 5000
_IS_OWN = comparisons.c.collection_key == sa.bindparam("collection")
_IS_PENDING = ~sa.exists().where(comparisons.c.key == photos.c.key)
_LINKS = sa.select(*comparisons.c["key", "other_key", "relation"])
_LINKS = _LINKS.where(_IS_OWN, comparisons.c.relation.is_not(None))
_SIGHTS = sa.select(*photos.c["content_hash", "width", "height", "taken", "key"], *PREVIEW).join(previews)
_VECTOR = sa.select(vectors.c.vector).where(vectors.c.key == sa.bindparam("photo"))
_FACTS = sa.select(
    *photos.c["key", "content_hash", "width", "height", "taken", "missing"],
    photos.c.model_caption.is_not(None).label("caption_edited"),
)
_SHOWN = _FACTS.add_columns(*photos.c["id", "caption", "file"])


class Comparison(NamedTuple):
    key: int
    codes: bytes
    relations: dict[int, Relation]
    """This says what the photo is to each earlier one that shows the same picture."""


class ComparisonRows:
    def __init__(self, rows: PhotoRows) -> None:
        self._rows = rows

    def keys_up_to(self, last: int) -> list[int]:
        return list(
            self._rows.execute(EVERY_KEY.where(photos.c.key <= last).order_by(photos.c.key)).scalars()
        )

    def count_pending(self) -> int:
        return self._rows.execute(sa.select(sa.func.count()).where(IN_COLLECTION, _IS_PENDING)).scalar_one()

    def codes(self) -> dict[int, bytes]:
        return dict(self._rows.execute(sa.select(*comparisons.c["key", "codes"]).where(_IS_OWN)).all())

    def sights(self, keys: list[int], objects: Objects) -> dict[int, tuple]:
        """Return the fields of each photo's `Sight`."""
        rows = self._with_keys(_SIGHTS, keys)
        loaded = objects.load_all(map(preview_in, rows))
        return {row.key: (*row[:4], preview) for row, preview in zip(rows, loaded, strict=True)}

    def vector(self, key: int) -> Floats:
        return unpack_vector(self._rows.execute(_VECTOR, photo=key).scalar_one())

    def save(self, done: Sequence[Comparison]) -> None:
        """A comparison is dropped if one of its photos has gone, or if another replica has saved it."""
        self._rows.hold([key for one in done for key in (one.key, *one.relations)])
        present = {
            row.key for row in self._with_keys(EVERY_KEY, [key for one in done for key in one.relations])
        }
        due = {row.key for row in self._with_keys(EVERY_KEY.where(_IS_PENDING), [one.key for one in done])}
        rows = [
            {"key": key, "other_key": other, "relation": relations.get(other), "codes": codes}
            | {"collection_key": self._rows.collection.key}
            for key, codes, relations in done
            if key in due and present.issuperset(relations)
            for other in relations or [key]
        ]
        if rows:
            self._rows.connection.execute(comparisons.insert(), rows)

    def links(self) -> list[Link]:
        return list(map(Link._make, self._rows.execute(_LINKS)))

    def linked_photos(self) -> dict[int, Linked]:
        ends = sa.union(*(_LINKS.with_only_columns(comparisons.c[end]) for end in ("key", "other_key")))
        wanted = _FACTS.where(photos.c.key.in_(ends))
        return {key: Linked(*facts) for key, *facts in self._rows.execute(wanted)}

    def duplicates(self, matches: Mapping[int, Match]) -> list[Duplicate]:
        found = {}
        for row in self._with_keys(_SHOWN, list(matches)):
            fields = row._asdict()
            key, file = fields.pop("key"), fields.pop("file")
            found[key] = Duplicate(**fields, match=matches[key], path=file and file["path"])
        return [found[key] for key in matches]

    def _with_keys(self, wanted: sa.Select, keys: list[int]) -> list[sa.Row]:
        parts = (keys[start : start + _KEYS_AT_ONCE] for start in range(0, len(keys), _KEYS_AT_ONCE))
        return [row for part in parts for row in self._rows.execute(wanted.where(photos.c.key.in_(part)))]
