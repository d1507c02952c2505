"""Work is done on a photo's original where its source still holds it, since a preview is small."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from scenewise.domain.files import id_prefix, unescape_path
from scenewise.domain.photos import Photo
from scenewise.errors import TooLarge
from scenewise.library.sources import Source, source_at


@dataclass(frozen=True)
class Originals:
    """The root that a collection is indexed from. A client can store any path, so no other is opened."""

    collection: str
    root: str
    max_mb: int

    def id_prefix(self, collection: str) -> str | None:
        """Return how the ids begin of that collection's photos which are from this root."""
        return id_prefix(self.root) if collection == self.collection else None

    def read(self, collection: str, photo: Photo) -> bytes | None:
        """Return None unless the photo's file is there, and is the very file that was indexed."""
        if collection != self.collection or photo.file is None:
            return None
        with suppress(OSError, ValueError, TooLarge):
            if path := self._source.own_path(unescape_path(photo.file.path)):
                data = self._source.read(path, self.max_mb, photo.file.stamp)
                return data if hashlib.sha256(data).hexdigest() == photo.content_hash else None
        return None

    @cached_property
    def _source(self) -> Source:
        return source_at(self.root)
