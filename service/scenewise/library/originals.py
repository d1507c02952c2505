"""Users' picture files are read here.

Work is done on a photo's original where a folder still holds it, since a preview is small.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scenewise.domain.files import file_id, unescape_path
from scenewise.domain.photos import Photo
from scenewise.errors import TooLarge
from scenewise.settings import MEGABYTE


def read_file(path: Path, max_mb: int) -> bytes:
    if path.stat().st_size > max_mb * MEGABYTE:
        raise TooLarge(f"The file is larger than {max_mb} MB. Raise --max-body-mb.")
    return path.read_bytes()


@dataclass(frozen=True)
class Originals:
    """The folder that a collection is indexed from. A client can store any path, so no other is opened."""

    collection: str
    root: str
    max_mb: int

    def id_prefix(self, collection: str) -> str | None:
        """Return how the ids begin of that collection's photos which are from this folder."""
        return file_id(os.path.join(self.root, "_"))[:-1] if collection == self.collection else None

    def read(self, collection: str, photo: Photo) -> bytes | None:
        """Return None unless the photo's file is there, and is the very file that was indexed."""
        if collection != self.collection or photo.file is None:
            return None
        with suppress(OSError, ValueError, TooLarge):
            path = Path(os.path.realpath(unescape_path(photo.file.path)))
            if path.is_relative_to(self.root) and path.is_file():
                data = read_file(path, self.max_mb)
                return data if hashlib.sha256(data).hexdigest() == photo.content_hash else None
        return None
