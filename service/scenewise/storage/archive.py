"""An export is JSON Lines. Each collection's header is followed by its photos, oldest first.

Its set-aside words and its excluded files come after those. The last line counts the photos, which reveals a
file that was cut short.
"""

import base64
import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from scenewise.domain.checks import check_id, check_metadata, check_name
from scenewise.domain.files import FileRecord, StoredFile
from scenewise.domain.photos import NewPhoto, Photo
from scenewise.domain.words import SetAside
from scenewise.errors import InvalidRequest
from scenewise.storage.previews import ExportHold
from scenewise.storage.records import Record
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.column_types import pack_vector, unpack_unit_vector
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.rescue import Rescue
from scenewise.storage.store import Store

_FIRST_LINE = {"type": "scenewise", "version": 1}
_PHOTOS_AT_ONCE = 200


class Header(BaseModel, frozen=True):
    type: Literal["collection"] = "collection"
    name: Annotated[str, AfterValidator(check_name)]
    search_id: Annotated[str, Field(pattern=r"^[^\x00]+$")]


class _Entry(BaseModel):
    type: Literal["photo"] = "photo"
    photo: Photo
    vector: bytes
    preview: bytes
    unread_file: bytes = Field(default=b"", exclude_if=lambda file: not file)
    """The vector and both pictures are in base64."""

    def unpacked(self) -> NewPhoto:
        _check_picture(self.photo)
        ends = [end for relation in self.photo.relations for end in (relation.subject, relation.object)]
        if not set(ends) <= set(range(len(self.photo.objects))):
            raise ValueError("a relation names an object that the photo does not have")
        vector = unpack_unit_vector(base64.b64decode(self.vector, validate=True))
        file = self.photo.file or FileRecord.in_metadata(self.photo.id, self.photo.metadata)
        preview, unread = (base64.b64decode(one, validate=True) for one in (self.preview, self.unread_file))
        return NewPhoto(replace(self.photo, file=file), vector, preview, unread_file=unread)


class _SetAside(BaseModel):
    type: Literal["set_aside"] = "set_aside"
    words: SetAside
    preview: bytes

    def unpacked(self) -> Record:
        _check_picture(self.words)
        return self.words, base64.b64decode(self.preview, validate=True)


class _Exclusion(BaseModel):
    type: Literal["exclusion"] = "exclusion"
    excluded: StoredFile

    def unpacked(self) -> Record:
        _check_texts(self.excluded)
        return self.excluded


def _check_picture(held: Photo | SetAside) -> None:
    _check_texts(held)
    check_metadata(held.metadata)
    if not (0 < held.width < 2**31 and 0 < held.height < 2**31):
        raise ValueError("its width and height must each be from 1 to 2,147,483,647")


def _check_texts(held: Photo | SetAside | StoredFile) -> None:
    check_id(held.id)
    for field in fields(held):
        if isinstance(text := getattr(held, field.name), str) and "\0" in text:
            raise ValueError(f"its {field.name} holds a NUL character")


class _End(BaseModel):
    type: Literal["end"] = "end"
    photos: int


_Line = Header | _Entry | _SetAside | _Exclusion | _End
_LINE: TypeAdapter[_Line] = TypeAdapter(Annotated[_Line, Field(discriminator="type")])


def write_archive(database: Database, names: Sequence[str], file: IO[bytes]) -> tuple[int, int]:
    """Write the named collections, or all, from one snapshot that blocks no writer.

    Return the number of photos, and the number of things that damage to the database has cost.
    """

    def write(line: _Line) -> None:
        file.write(_LINE.dump_json(line, exclude_computed_fields=True) + b"\n")

    count, losses, hold = 0, 0, ExportHold(database)
    hold.renew()
    with database.reading() as connection:
        collections = collection_rows.choose(connection, names)
        file.write(to_json(_FIRST_LINE) + b"\n")
        for collection in collections:
            write(Header(name=collection.name, search_id=collection.search_id))
            rescue = Rescue(PhotoRows(connection, collection), database.objects)
            for stored in rescue.photos():
                vector, preview = map(base64.b64encode, (pack_vector(stored.vector), stored.preview))
                unread = base64.b64encode(stored.unread_file or b"")
                write(_Entry(photo=stored.photo, vector=vector, preview=preview, unread_file=unread))
                count += 1
                hold.renew()
            for words, preview in rescue.set_aside():
                write(_SetAside(words=words, preview=base64.b64encode(preview)))
            for excluded in rescue.exclusions():
                write(_Exclusion(excluded=excluded))
            losses += rescue.losses
        connection.rollback()  # SQLite refuses to commit a transaction that has met damage.
    write(_End(photos=count))
    return count, losses


def check_archive(path: Path, store: Store, search_id_of: Callable[[Header], str]) -> int:
    """Count the file's photos, and raise an error unless all of them can go into the store."""
    seen: set[tuple[str, str]] = set()
    sizes: dict[Header, set[int]] = {}
    for header, additions, _ in read_archive(path):
        if header not in sizes:
            stored = store.dimensions(header.name, search_id_of(header))
            sizes[header] = {stored} if stored else set()
        sizes[header].update(len(new.vector) for new in additions)
        if len(sizes[header]) > 1:
            raise InvalidRequest(f"{path} would give '{header.name}' vectors of different sizes.")
        for name in ((header.name, new.photo.id) for new in additions):
            if name in seen:
                raise InvalidRequest(f"{path} has two photos with the id '{name[1]}' in '{header.name}'.")
            seen.add(name)
    return len(seen)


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
            # An editor may add a byte order mark, and PowerShell writes standard output as UTF-16.
            decoded = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))
            lines = ((number, text) for number, text in enumerate(decoded, 1) if text.strip())
            if not _is_first_line(next(lines, (1, ""))[1]):
                raise InvalidRequest(
                    f"{path} is not an export of version 1. It may be compressed, or from a newer scenewise."
                )
            for number, text in lines:
                try:
                    yield _parse(text)
                except (ValueError, InvalidRequest) as error:
                    raise InvalidRequest(f"Line {number} of {path} cannot be imported: {error}") from error
    except UnicodeError as error:
        raise InvalidRequest(f"{path} is not UTF-8 text. It may be compressed, or damaged.") from error
    except OSError as error:
        raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from error


def _is_first_line(text: str) -> bool:
    try:
        return json.loads(text[:1000]) == _FIRST_LINE
    except (ValueError, RecursionError):
        return False


def _parse(text: str) -> Header | NewPhoto | Record | _End:
    try:
        line = _LINE.validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(" ".join([*map(str, fault["loc"][1:]), fault["msg"]])) from error
    return line if isinstance(line, Header | _End) else line.unpacked()
