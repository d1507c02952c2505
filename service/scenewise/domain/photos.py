"""Photos, the changes that can be made to them, and the collections that hold them.

The HTTP API replies with these types, so a field that is added here also appears in replies and in /docs.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, computed_field, with_config
from pydantic_core import to_json

from scenewise.domain.checks import merged_metadata
from scenewise.domain.details import Details
from scenewise.domain.files import FILE_KEYS, FileRecord
from scenewise.domain.queries import Floats, Suggestion
from scenewise.errors import Changed
from scenewise_models.reading.quoting import quoted
from scenewise_models.results import USUAL_CAPTION, DetectedObject, Reading, Relation, Scene, Tag

TextState = Literal["queued", "unchecked", "preview", "done"]


def first_text_state(scene: Scene) -> TextState:
    return "queued" if scene.shows_text else "done"


def _with_category(stored: Any) -> Any:
    """Version 0.1.0 stored no category, and its labels were the detector's classes."""
    return {"category": stored.get("label")} | stored if isinstance(stored, dict) else stored


@with_config(allow_inf_nan=False, use_attribute_docstrings=True)
@dataclass(frozen=True)
class Description:
    """What the models say about a picture. `confidence` always refers to the model's caption."""

    caption: str
    confidence: float
    objects: tuple[Annotated[DetectedObject, BeforeValidator(_with_category)], ...]
    relations: tuple[Relation, ...]
    tags: tuple[Tag, ...] = field(default=(), kw_only=True)
    """The names of what the picture shows. The finest come first, and then broader ones."""
    kind: str | None = field(default=None, kw_only=True)
    """Such as photo, screenshot or chart. It is null if the caption is from a model that could not tell."""
    text: str = field(default="", kw_only=True)
    """What is written in the picture, line by line."""
    main_words: str = field(default="", kw_only=True)
    """Its headline, as a caption may quote it."""

    @staticmethod
    def of(scene: Scene) -> "Description":
        best = scene.captions[0]
        others = {name: getattr(scene, name) for name in ("tags", "kind", "text", "main_words")}
        return Description(best.text, best.confidence, scene.objects, scene.relations, **others)

    def object_names(self) -> list[str]:
        """Return the objects' labels and categories, each once."""
        names = (name for thing in self.objects for name in (thing.label, thing.category) if name)
        return list(dict.fromkeys(names))


@dataclass(frozen=True)
class Photo(Details, Description):
    """A stored photo. `content_hash` is the SHA-256 of its file, and `caption_id` names its caption model."""

    id: str
    content_hash: str
    width: int
    height: int
    caption_id: str
    metadata: dict[str, Any]
    model_caption: str | None = None
    """The model's caption is kept here while `caption` holds one that a person wrote."""
    file: FileRecord | None = None
    """This is set if the photo was indexed from a folder."""
    missing: bool = False
    """The file was not there at the last scan."""
    text_state: TextState = "unchecked"
    """The text is still to be read while this is `queued` or `unchecked`. With `preview`, the original was
    not at hand, so small print is missing."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def caption_edited(self) -> bool:
        return self.model_caption is not None

    def version(self) -> str:
        """Return a digest that changes whenever any field does."""
        return hashlib.sha256(to_json(self)).hexdigest()[:32]

    def check_version(self, expected: frozenset[str] | None) -> None:
        if expected is not None and self.version() not in expected:
            raise PhotoChanged("The photo has changed since you read it.", "If-Match", self)

    def with_caption(self, edited: str | None) -> "Photo":
        """Return the photo with a person's caption, or with the model's again if `edited` is None."""
        original = self.caption if self.model_caption is None else self.model_caption
        if edited is None:
            return replace(self, caption=original, model_caption=None)
        return replace(self, caption=edited, model_caption=original)

    def with_reading(self, reading: Reading, state: TextState) -> "Photo":
        return replace(self, **vars(reading), text_state=state)

    def quoting(self) -> "Photo":
        """Quote the main words in the model's caption. A person's caption stays as it is."""
        own = self.with_caption(None)
        caption = quoted(own.caption, self.kind, self.main_words, USUAL_CAPTION.word_limit)
        return replace(own, caption=caption).with_edit_of(self)

    def with_file(self, file: FileRecord) -> "Photo":
        metadata = {key: value for key, value in self.metadata.items() if key not in FILE_KEYS}
        return replace(self, file=file, missing=False, metadata=metadata | {"path": file.path})

    def with_edit_of(self, earlier: "Photo") -> "Photo":
        """Carry over the caption that a person wrote for `earlier`, unless this photo has its own."""
        inherits = earlier.caption_edited and not self.caption_edited
        return self.with_caption(earlier.caption) if inherits else self


class PhotoChanged(Changed):
    """The error carries the photo as it is now, so that the caller can show it."""

    def __init__(self, message: str, param: str, photo: Photo) -> None:
        super().__init__(message, param)
        self.photo = photo


@dataclass(frozen=True)
class Addition:
    """A picture file to add. With no id it gets its hash, and with no metadata it keeps what is stored."""

    image: bytes
    id: str | None = None
    metadata: dict[str, Any] | None = None
    file: FileRecord | None = None
    details: Details | None = None
    """These are read where the file lies, because its name and its sidecars are there."""
    keep_details: bool = False
    """If the same file is stored already, it keeps the details that it has, and gains those that it lacks."""
    taken: str | None = None
    """This replaces the date that the file gives."""
    caption: str | None = None
    is_local: bool = False
    """The process that stores it can open the file again, so no copy is kept for reading its text."""
    only_new: bool = False
    """Nothing is added if any photo has this content, and an id that is taken gets a number."""

    def applied_to(self, photo: Photo, *, is_stored: bool) -> Photo:
        """Give the photo of this very file all that came with the file."""
        details = self.details.details() if self.details else {}
        if is_stored and self.keep_details:
            details = {name: value for name, value in details.items() if not getattr(photo, name)}
        if self.taken:
            details["taken"] = self.taken
        photo = replace(photo, **details)
        return Edit(metadata=self.metadata, caption=self.caption).applied_to(photo)


@dataclass(frozen=True)
class AddedPhoto(Photo):
    unchanged: bool = False
    """The same file was there already, so no model ran."""


@dataclass(frozen=True)
class NewPhoto:
    """An analysed photo, ready for the store."""

    photo: Photo
    vector: Floats
    preview: bytes
    keep_metadata: bool = False
    """If this is set and the photo replaces another, the other's metadata is kept."""
    unread_file: bytes | None = None
    """This is kept until the photo's text is read."""
    preview_name: str | None = None
    unread_name: str | None = None
    """The store sets these two once it has uploaded the preview and the file to a bucket."""

    @property
    def is_scanned(self) -> bool:
        """A scan has just found the file. An imported photo can have one too, but brings its metadata."""
        return self.photo.file is not None and self.keep_metadata


@dataclass(frozen=True)
class Edit:
    """A change to a stored photo. A field that is None is left as it is."""

    id: str | None = None
    metadata: dict[str, Any] | None = None
    caption: str | None = None
    restore_caption: bool = False
    expected_versions: frozenset[str] | None = None
    """If this is set, the photo must be at one of these versions."""
    expected_caption: str | None = None
    """If this is set, the photo must have this caption, or already the one that the edit gives it."""
    metadata_patch: dict[str, Any] | None = None

    def applied_to(self, photo: Photo) -> Photo:
        photo.check_version(self.expected_versions)
        stored, sets_caption = photo, self.caption is not None or self.restore_caption
        if sets_caption:
            photo = photo.with_caption(self.caption)
        is_repeated = sets_caption and photo.caption == stored.caption
        if self.expected_caption not in (None, stored.caption) and not is_repeated:
            raise PhotoChanged("The caption has changed since you read it.", "expected_caption", stored)
        metadata = photo.metadata if self.metadata is None else self.metadata
        if self.metadata_patch:
            metadata = merged_metadata(metadata, self.metadata_patch)
        if self.id not in (None, photo.id):  # A file's photo has the file's path as its id.
            photo = replace(photo, file=None, missing=False)
        elif photo.file:
            metadata = metadata | {"path": photo.file.path}
        return replace(photo, id=self.id or photo.id, metadata=metadata)


@dataclass(frozen=True)
class Page:
    """`next_cursor` is null on the last page, and `count` covers the matching photos of all pages."""

    images: list[Photo]
    next_cursor: str | None
    count: int
    undated: int = 0
    """The number of photos that the filter leaves out only because they have no date."""
    suggestions: list[Suggestion] = field(default_factory=list)


class SearchId(str):
    """A search model's id. `earlier` holds the ids of the models whose vectors it can search as its own."""

    earlier: frozenset[str]

    def __new__(cls, text: str, earlier: Iterable[str] = ()) -> "SearchId":
        (made := super().__new__(cls, text)).earlier = frozenset(earlier)
        return made

    def can_search(self, stored_id: str) -> bool:
        return stored_id == self or stored_id in self.earlier


@dataclass(frozen=True)
class Collection:
    """`version` changes whenever a photo is added, changed or deleted."""

    name: str
    search_id: str
    count: int
    version: str = field(default="", compare=False)
