"""What a collection records of a folder's files, and the changes that a scan sends to it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import Field, with_config

from scenewise.domain.details import Details

MAX_FILES_PAGE, MAX_CHANGES = 5000, 100
"""These bound the files in one page, and the changes of each kind in one transaction."""
FILE_KEYS = ("path", "file_stamp")
"""In a file's photo, these keys of the metadata are not a person's. Schema 0002 kept the stamp there."""

_Text = Annotated[str, Field(max_length=4096)]
_UNSAFE = re.compile("[\x00-\x1f\udc80-\udcff]|\ufffd(?=[0-9A-F]{2})")
_ESCAPES = re.compile("(?:\ufffd[0-9A-F]{2})+")
_BUCKET_IDS = "s3:/"
_ODD_NAMES = {"": "\ufffd2F", ".": "\ufffd2E", "..": "\ufffd2E\ufffd2E"}
"""A key may have these between its slashes, and an id may not."""


def escape_path(path: str) -> str:
    """Write each byte that is not UTF-8 text, or is a control character, as U+FFFD and two hex digits."""
    return _UNSAFE.sub(lambda found: "".join(f"\ufffd{byte:02X}" for byte in os.fsencode(found[0])), path)


def unescape_path(text: str) -> str:
    return _ESCAPES.sub(lambda found: os.fsdecode(bytes.fromhex(found[0].replace("\ufffd", ""))), text)


def is_in_bucket(path: str) -> bool:
    return path.startswith("s3://")


def parent_of(path: str) -> str:
    """In a bucket, `a//b` lies in a folder with no name."""
    return path.rpartition("/")[0] if is_in_bucket(path) else os.path.dirname(path)


def inside(folder: str) -> str:
    """Return how the paths under a folder begin."""
    return f"{folder}/" if is_in_bucket(folder) else os.path.join(folder, "")


def file_id(path: str) -> str:
    """A photo's id is its whole path, because cameras give photos in different folders the same name."""
    if is_in_bucket(path):
        names = escape_path(path).removeprefix("s3://").split("/")
        return _BUCKET_IDS + "/".join(_ODD_NAMES.get(name, name) for name in names)
    return escape_path(path).replace(os.sep, "/").lstrip("/")


def path_of(photo_id: str) -> str:
    """This undoes `file_id`."""
    if photo_id.startswith(_BUCKET_IDS):
        names = photo_id.removeprefix(_BUCKET_IDS).split("/")
        return unescape_path("s3://" + "/".join("" if name == _ODD_NAMES[""] else name for name in names))
    return unescape_path(photo_id if os.name == "nt" else f"/{photo_id}")


def typed_file_id(path: str) -> str:
    """Return the id of a file that a user names. A scan resolves its root, but not a link to a file."""
    folder, name = os.path.split(path)
    return file_id(path if is_in_bucket(path) else os.path.join(os.path.realpath(folder), name))


def id_prefix(root: str) -> str:
    """Return how the ids begin of the files under a root."""
    return file_id(inside(root) + "_")[:-1]


def is_below(photo_id: str, folder_id: str) -> bool:
    """The top of the file system has the empty id, and holds no bucket."""
    if folder_id:
        return photo_id.startswith(folder_id.rstrip("/") + "/")
    return not photo_id.startswith(_BUCKET_IDS)


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True, slots=True)
class FileRecord:
    """The file that a photo was indexed from."""

    path: _Text
    root: _Text
    """The folder that was indexed. Only the words of the path below it are searched."""
    stamp: _Text
    """The stamp begins with the file's size, and changes whenever the file does."""
    tone: Annotated[int, Field(ge=0, lt=2**62)] | None = None
    """The store finds other files of the same picture by this number."""
    moved_from: _Text | None = None
    """The id of the file whose place this one took. If that file returns, it gets its words back."""
    raw: _Text | None = None
    """The path of a raw file of the same name, which is one photo with this file."""
    details_stamp: _Text = ""
    """This changes whenever a sidecar does. It is empty if the photo's details have never been read."""

    @staticmethod
    def in_metadata(photo_id: str, metadata: dict[str, Any]) -> "FileRecord | None":
        """Read the record as schema 0002 and its exports hold it. The next scan supplies the true root."""
        path, stamp = map(metadata.get, FILE_KEYS)
        if isinstance(path, str) and isinstance(stamp, str) and file_id(path) == photo_id:
            return FileRecord(path, str(PurePath(path).parent), stamp)
        return None


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A file that has a photo in the collection or, if it is `excluded`, one whose photo a user deleted."""

    id: str
    content_hash: str
    file: FileRecord
    missing: bool = False
    excluded: bool = False


@dataclass(frozen=True)
class FilePage:
    files: list[StoredFile]
    next_cursor: str | None


@dataclass(frozen=True)
class Move:
    """The content that is stored under `source` now lies in `file`, whose id may be the same."""

    source: str
    content_hash: str
    id: str
    file: FileRecord
    details: Details | None = None
    """With None, the photo keeps its details."""


@dataclass(frozen=True)
class FileChanges:
    """The moves are made together, so they may swap ids. A change that no longer applies is skipped."""

    moves: list[Move] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)

    def ids(self) -> set[str]:
        return {*self.missing, *self.removed, *(key for move in self.moves for key in (move.source, move.id))}

    def parts(self) -> Iterator["FileChanges"]:
        """Split the changes into transactions that are short enough not to hold up other writers."""
        for start in range(0, max(len(self.moves), len(self.missing), len(self.removed)), MAX_CHANGES):
            part = slice(start, start + MAX_CHANGES)
            yield FileChanges(self.moves[part], self.missing[part], self.removed[part])
