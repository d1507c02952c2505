"""An export is JSON Lines. Each collection's header is followed by its photos, oldest first.

Its set-aside words and its excluded files come after those. The last line counts the photos, which reveals a
file that was cut short.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError

from scenewise.domain.checks import check_id, check_metadata, check_name
from scenewise.domain.files import FileRecord, StoredFile
from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.words import SetAside
from scenewise.errors import InvalidRequest
from scenewise.storage.records import Record
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.column_types import pack_vector, unpack_vector
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.file_rows import all_exclusions
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.set_aside_rows import SetAsideRows
from scenewise.storage.store import Store

_FIRST_LINE = b'{"type":"scenewise","version":1}'
_PHOTOS_AT_ONCE = 200


class Header(BaseModel, frozen=True):
    type: Literal["collection"] = "collection"
    name: Annotated[str, AfterValidator(check_name)]
    search_id: str


class _Entry(BaseModel):
    type: Literal["photo"] = "photo"
    photo: Photo
    vector: bytes
    preview: bytes
    """The preview and the vector are in base64."""

    def unpacked(self) -> NewPhoto:
        check_id(self.photo.id)
        check_metadata(self.photo.metadata)
        vector = unpack_vector(base64.b64decode(self.vector, validate=True))
        if len(vector) % 4 or not 0.99 < np.linalg.norm(vector) < 1.01:
            raise ValueError("its vector is not a unit vector of float16")
        file = self.photo.file or FileRecord.in_metadata(self.photo.id, self.photo.metadata)
        return NewPhoto(replace(self.photo, file=file), vector, base64.b64decode(self.preview, validate=True))


class _SetAside(BaseModel):
    type: Literal["set_aside"] = "set_aside"
    words: SetAside
    preview: bytes

    def unpacked(self) -> Record:
        check_id(self.words.id)
        check_metadata(self.words.metadata)
        return self.words, base64.b64decode(self.preview, validate=True)


class _Exclusion(BaseModel):
    type: Literal["exclusion"] = "exclusion"
    excluded: StoredFile

    def unpacked(self) -> Record:
        check_id(self.excluded.id)
        return self.excluded


class _End(BaseModel):
    type: Literal["end"] = "end"
    photos: int


_Line = Header | _Entry | _SetAside | _Exclusion | _End
_LINE: TypeAdapter[_Line] = TypeAdapter(Annotated[_Line, Field(discriminator="type")])


def write_archive(database: Database, names: Sequence[str], file: IO[bytes]) -> int:
    """Write the named collections, or all, and count their photos. The one snapshot blocks no writer."""

    def write(line: _Line) -> None:
        file.write(_LINE.dump_json(line, exclude_computed_fields=True) + b"\n")

    count = 0
    with database.reading() as connection:
        collections = collection_rows.choose(connection, names)
        file.write(_FIRST_LINE + b"\n")
        for collection in collections:
            write(Header(name=collection.name, search_id=collection.search_id))
            rows = PhotoRows(connection, collection)
            for stored in rows.read_all():
                vector, preview = map(base64.b64encode, (pack_vector(stored.vector), stored.preview))
                write(_Entry(photo=stored.photo, vector=vector, preview=preview))
                count += 1
            for words, preview in SetAsideRows(rows).read_all():
                write(_SetAside(words=words, preview=base64.b64encode(preview)))
            for excluded in all_exclusions(rows):
                write(_Exclusion(excluded=excluded))
    write(_End(photos=count))
    return count


def check_archive(path: Path, store: Store) -> int:
    """Count the file's photos, and raise an error unless all of them can go into the store."""
    count = 0
    sizes: dict[Header, set[int]] = {}
    for header, additions, _ in read_archive(path):
        if header not in sizes:
            stored = store.dimensions(header.name, header.search_id)
            sizes[header] = {stored} if stored else set()
        sizes[header].update(len(new.vector) for new in additions)
        if len(sizes[header]) > 1:
            raise InvalidRequest(f"{path} would give '{header.name}' vectors of different sizes.")
        count += len(additions)
    return count


def read_archive(path: Path) -> Iterator[tuple[Header, list[NewPhoto], list[Record]]]:
    """Yield the photos and records in groups. Each collection has at least one group, which may be empty."""
    header, count = None, 0
    group: list[NewPhoto] = []
    records: list[Record] = []
    lines = _read_lines(path)
    for line in lines:
        if isinstance(line, NewPhoto):
            group.append(line)
            count += 1
        elif not isinstance(line, Header | _End):
            records.append(line)
        if not isinstance(line, Header | _End) and len(group) + len(records) < _PHOTOS_AT_ONCE:
            continue
        if header:
            yield header, group, records
        elif group or records:
            raise InvalidRequest(f"{path} has a photo before its first collection.")
        group, records = [], []
        if isinstance(line, Header):
            header = line
        elif isinstance(line, _End):
            if line.photos != count or next(lines, None):
                raise InvalidRequest(f"{path} must end with a line that counts its photos, and does not.")
            return
    raise InvalidRequest(f"{path} was cut short: it lacks its last line. Export it again.")


def _read_lines(path: Path) -> Iterator[Header | NewPhoto | Record | _End]:
    try:
        with path.open("rb") as file:
            if b"".join(file.readline(256).split()) != _FIRST_LINE:
                raise InvalidRequest(
                    f"{path} is not an export of version 1. It may be compressed, or from a newer scenewise."
                )
            for number, text in enumerate(file, 2):
                try:
                    yield _parse(text)
                except (ValueError, InvalidRequest) as error:
                    raise InvalidRequest(f"Line {number} of {path} is damaged: {error}") from error
    except OSError as error:
        raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from error


def _parse(text: bytes) -> Header | NewPhoto | Record | _End:
    try:
        line = _LINE.validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(" ".join([*map(str, fault["loc"][1:]), fault["msg"]])) from error
    return line if isinstance(line, Header | _End) else line.unpacked()
