"""A collection is read for an export, going round any page of the database that is damaged."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import product
from typing import TypeVar

import numpy as np
import sqlalchemy as sa

from scenewise.domain.files import FileRecord, StoredFile
from scenewise.domain.photos import NewPhoto
from scenewise.domain.queries import Floats
from scenewise.domain.words import SetAside
from scenewise.errors import NotFound
from scenewise.storage.objects import Objects
from scenewise.storage.sql.backends import is_damage
from scenewise.storage.sql.column_types import unpack_unit_vector
from scenewise.storage.sql.file_rows import all_exclusions
from scenewise.storage.sql.photo_rows import IN_COLLECTION, PhotoRows, to_photo
from scenewise.storage.sql.schema import photos, previews, set_aside, vectors
from scenewise.storage.sql.set_aside_rows import SetAsideRows

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_AT_ONCE = 200
_USUAL_DIMENSIONS = 768


class Rescue:
    """This reads one collection. `losses` counts the parts that could not be read, and each is logged."""

    def __init__(self, rows: PhotoRows, objects: Objects) -> None:
        self._rows, self.losses, self._dimensions = rows, 0, 0
        # Damage may have prevented a migration, so only the tables and columns that exist are read.
        self._schema = sa.inspect(rows.connection)
        self._photos = sa.select(*(photos.c[column["name"]] for column in self._schema.get_columns("photos")))
        name = previews.c.object_name if self._schema.has_table("loose_objects") else sa.null()
        self._objects, self._preview = objects, (previews.c.jpeg, name.label("object_name"))
        self._guard: Callable[[], AbstractContextManager] = nullcontext
        if rows.connection.dialect.name == "postgresql":
            # There, an error would end the transaction, and a scan for one row would meet every page.
            self._guard = rows.connection.begin_nested
            rows.connection.exec_driver_sql("SET LOCAL enable_seqscan = off")

    def photos(self) -> Iterator[NewPhoto]:
        """Yield each photo with its vector and preview, oldest first."""
        after = 0
        while True:
            if (found := self._attempt(self._whole_after, after)) is None:
                found = {
                    key: self._salvage(key)
                    for key in self._keys([photos.c.key, vectors.c.key], after, _AT_ONCE)
                }
            if not found:
                return
            yield from map(self._with_unread_file, self._with_previews(list(filter(None, found.values()))))
            after = max(found)

    def set_aside(self) -> Iterator[tuple[SetAside, bytes]]:
        """Yield each entry with its preview, oldest first."""
        entries = SetAsideRows(self._rows)
        for number in self._keys([set_aside.c.number]) if self._schema.has_table("set_aside") else []:
            if (entry := self._attempt(entries.get, number)) is None:
                self._report(f"the words set aside as number {number} are lost")
                continue
            if (preview := self._attempt(entries.preview, entry)) is None:
                self._report(f"the words set aside from '{entry.id}' have lost their preview")
            yield entry, preview or b""

    def exclusions(self) -> list[StoredFile]:
        if not self._schema.has_table("exclusions"):
            return []
        if (found := self._attempt(all_exclusions, self._rows)) is None:
            self._report("the list of excluded files is lost")
        return found or []

    def _attempt(self, read: Callable[..., Result], *arguments: object) -> Result | None:
        """Return None if `read` meets damage, whether the database or a check of the values notices it."""
        try:
            with self._guard():
                return read(*arguments)
        except sa.exc.DBAPIError as error:
            if not is_damage(error.orig):
                raise
        except (ValueError, TypeError, NotFound, sa.exc.NoResultFound):
            pass
        return None

    def _report(self, loss: str) -> None:
        self.losses += 1
        logger.warning("In the collection '%s', %s.", self._rows.collection.name, loss)

    def _with_unread_file(self, new: NewPhoto) -> NewPhoto:
        if new.photo.text_state != "queued":
            return new
        stored = self._attempt(self._rows.unread_file, new.photo.id)
        return replace(new, unread_file=self._objects.load(stored or b""))

    def _with_previews(self, found: list[NewPhoto]) -> Iterator[NewPhoto]:
        loaded = self._objects.load_all(new.preview_name or new.preview for new in found)
        for new, preview in zip(found, loaded, strict=True):
            is_lost = new.preview_name and not preview
            yield self._incomplete(new, "preview") if is_lost else replace(new, preview=preview)

    def _whole_after(self, key: int) -> dict[int, NewPhoto | None]:
        whole = self._photos.add_columns(vectors.c.vector, *self._preview)
        whole = whole.select_from(photos.outerjoin(vectors).outerjoin(previews))
        whole = whole.where(IN_COLLECTION, photos.c.key > key).order_by(photos.c.key).limit(_AT_ONCE)
        return {
            row.key: NewPhoto(
                to_photo(row),
                self._vector(row.vector),
                bytes(memoryview(row.jpeg)),
                preview_name=row.object_name,
            )
            for row in self._rows.execute(whole).all()
        }

    def _keys(self, columns: list[sa.Column], after: int = 0, limit: int | None = None) -> list[int]:
        """Each column lists the same keys. Adding 0 makes the database read the table, and not its index."""
        for key, scans in product(columns, (False, True)):
            owner = key.table.c.collection_key + 0 if scans else key.table.c.collection_key
            later = sa.select(key).where(owner == self._rows.collection.key, key > after).order_by(key)
            if (found := self._attempt(self._all, later.limit(limit))) is not None:
                return [row[0] for row in found]
        self._report(f"the rest of the table {columns[0].table} is lost")
        return []

    def _salvage(self, key: int) -> NewPhoto | None:
        """A person's words outlast a lost vector or preview. Adding the file again makes those anew."""
        if (photo := self._attempt(lambda: to_photo(self._one(self._photos, key)))) is None:
            self._report(f"a photo is lost (number {key})")
            return None
        vector = self._attempt(lambda: self._vector(self._one(sa.select(vectors), key).vector))
        row = self._attempt(self._one, sa.select(previews.c.key, *self._preview), key)
        preview, name = (row.jpeg, row.object_name) if row and isinstance(row.jpeg, bytes) else (None, None)
        new = NewPhoto(
            photo, self._stand_in_vector() if vector is None else vector, preview or b"", preview_name=name
        )
        if vector is None or preview is None:
            return self._incomplete(new, "vector" if vector is None else "preview")
        return new

    def _incomplete(self, new: NewPhoto, lost: str) -> NewPhoto:
        self._report(f"'{new.photo.id}' has lost its {lost}, which adding its file again restores")
        file = new.photo.file or FileRecord.in_metadata(new.photo.id, new.photo.metadata)
        file = file and replace(file, stamp="")  # The next scan then reads the file again.
        return replace(new, photo=replace(new.photo, caption_id="", file=file))

    def _stand_in_vector(self) -> Floats:
        """This has the size of the others, and lies near no query."""
        keys = sa.select(photos.c.key).where(IN_COLLECTION).order_by(photos.c.key.desc())
        for row in [] if self._dimensions else self._attempt(self._all, keys.limit(_AT_ONCE)) or []:
            self._attempt(lambda key: self._vector(self._one(sa.select(vectors), key).vector), row.key)
        size = self._dimensions or _USUAL_DIMENSIONS
        return np.full(size, size**-0.5, np.float32)

    def _vector(self, stored: bytes) -> Floats:
        self._dimensions = len(vector := unpack_unit_vector(stored))
        return vector

    def _one(self, statement: sa.Select, key: int) -> sa.Row:
        return self._rows.execute(statement.where(statement.selected_columns.key == key)).one()

    def _all(self, statement: sa.Select) -> list[sa.Row]:
        return list(self._rows.execute(statement))
