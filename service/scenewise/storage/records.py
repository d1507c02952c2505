"""What goes into the store and what comes out."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scenewise.storage.filters import Filter
from scenewise_models.results import DetectedObject, Relation

Order = Literal["newest", "id", "confidence"]


@dataclass(frozen=True)
class Photo:
    id: str
    content_hash: str
    width: int
    height: int
    caption: str
    confidence: float
    """Of the model's caption."""
    caption_id: str
    objects: tuple[DetectedObject, ...]
    relations: tuple[Relation, ...]
    metadata: dict[str, Any]
    model_caption: str | None = None
    """Kept here while a person's caption takes its place."""
    taken: str | None = None
    """In ISO 8601, with no time zone."""

    @property
    def caption_edited(self) -> bool:
        return self.model_caption is not None

    def with_caption(self, edited: str | None) -> "Photo":
        """None restores the model's."""
        original = self.caption if self.model_caption is None else self.model_caption
        if edited is None:
            return replace(self, caption=original, model_caption=None)
        return replace(self, caption=edited, model_caption=original)

    def with_edit_of(self, earlier: "Photo") -> "Photo":
        """A model's caption never displaces a person's."""
        inherits = earlier.caption_edited and not self.caption_edited
        return self.with_caption(earlier.caption) if inherits else self


@dataclass(frozen=True)
class NewPhoto:
    photo: Photo
    vector: NDArray[np.float32]
    preview: bytes
    keep_metadata: bool = False
    """Where it replaces a photo, that one's metadata stays."""


@dataclass(frozen=True)
class Edit:
    """What is None stays as it is."""

    id: str | None = None
    metadata: dict[str, Any] | None = None
    caption: str | None = None
    restore_caption: bool = False

    def applied_to(self, photo: Photo) -> Photo:
        if self.caption is not None or self.restore_caption:
            photo = photo.with_caption(self.caption)
        metadata = photo.metadata if self.metadata is None else self.metadata
        return replace(photo, id=self.id or photo.id, metadata=metadata)


@dataclass(frozen=True)
class Page:
    images: list[Photo]
    next_cursor: str | None
    count: int
    """On all pages together."""


@dataclass(frozen=True)
class Scope:
    """Which hits of a search are wanted."""

    limit: int = 10
    offset: int = 0
    filter: Filter | None = None
    min_score: float | None = None


@dataclass(frozen=True)
class Query:
    vector: NDArray[np.float32]
    scope: Scope = Scope()
    text: str = ""
    """Photos that hold all its words are found too."""
    floor: float | None = None
    """Drops the photos that score less, unless they hold the words."""
    without: tuple[str, ...] = ()
    """The ids of photos to leave out."""


@dataclass(frozen=True)
class Hit:
    id: str
    score: float
    exact: bool
    """Its id, metadata or edited caption holds every word of the query."""
    caption: str
    caption_edited: bool
    confidence: float
    width: int
    height: int
    taken: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Collection:
    name: str
    search_id: str
    count: int
