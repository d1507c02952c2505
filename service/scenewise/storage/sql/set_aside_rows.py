"""Statements on the words that are set aside."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import sqlalchemy as sa

from scenewise.domain.words import SetAside, SetAsidePage
from scenewise.errors import NotFound
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.schema import set_aside

_MAX_LOOKALIKES = 100
_IN_COLLECTION = set_aside.c.collection_key == sa.bindparam("collection")
_ENTRIES = sa.select(*(set_aside.c[field.name] for field in fields(SetAside))).where(_IN_COLLECTION)
_NEWEST = _ENTRIES.order_by(set_aside.c.number.desc())
_HAS_NUMBER = sa.and_(_IN_COLLECTION, set_aside.c.number == sa.bindparam("entry"))
_ANY = sa.select(sa.exists().where(_IN_COLLECTION))


class SetAsideRows:
    """Only a writer that is alone changes these rows, so every other can rely on what it reads."""

    def __init__(self, rows: PhotoRows) -> None:
        self._rows = rows

    def any(self) -> bool:
        return self._rows.execute(_ANY).scalar_one()

    def add(self, entry: SetAside, preview: bytes, tone: int | None) -> SetAside:
        """Store the entry under a new number, unless the same words for the same file are there already."""
        self._rows.require_alone()
        for held in self.under(entry.id):
            if replace(held, number=entry.number, since=entry.since) == entry:
                return held
        row = vars(entry) | {"collection_key": self._rows.collection.key, "preview": preview, "tone": tone}
        del row["number"]
        key: Any = self._rows.connection.execute(set_aside.insert(), row).inserted_primary_key
        return replace(entry, number=key.number)

    def get(self, number: int) -> SetAside:
        if not 0 < number < 2**63 or not (found := self._read(_ENTRIES.where(_HAS_NUMBER), entry=number)):
            name = self._rows.collection.name
            raise NotFound(
                f"The collection '{name}' has nothing set aside under the number {number}.", "number"
            )
        return found[0]

    def preview(self, entry: SetAside) -> bytes:
        wanted = sa.select(set_aside.c.preview).where(_HAS_NUMBER)
        return self._rows.execute(wanted, entry=entry.number).scalar_one()

    def delete(self, entry: SetAside) -> None:
        self._rows.require_alone()
        self._rows.execute(set_aside.delete().where(_HAS_NUMBER), entry=entry.number)

    def under(self, photo_id: str) -> list[SetAside]:
        """Return the entries that came from this id, newest first."""
        return self._read(_NEWEST.where(set_aside.c.id == photo_id))

    def lookalikes(self, content_hash: str, tones: Sequence[int]) -> list[SetAside]:
        """Return entries whose picture has this content or one of these tones."""
        conditions = set_aside.c.content_hash == content_hash, set_aside.c.tone.in_(tones)
        return [
            entry for one in conditions for entry in self._read(_ENTRIES.where(one).limit(_MAX_LOOKALIKES))
        ]

    def page(self, limit: int, before: int | None) -> SetAsidePage:
        wanted = _NEWEST if before is None else _NEWEST.where(set_aside.c.number < before)
        found = self._read(wanted.limit(limit + 1))
        count = self._rows.execute(sa.select(sa.func.count()).where(_IN_COLLECTION)).scalar_one()
        return SetAsidePage(
            found[:limit], str(found[limit - 1].number) if len(found) > limit else None, count
        )

    def _read(self, statement: sa.Select, **parameters: object) -> list[SetAside]:
        return [SetAside(*row) for row in self._rows.execute(statement, **parameters)]
