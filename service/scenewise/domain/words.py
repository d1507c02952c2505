"""A person's words are the caption that they wrote for a photo, and the metadata that they gave it."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field, with_config
from pydantic_core import to_json

from scenewise.domain.files import FILE_KEYS
from scenewise.domain.photos import Photo


@dataclass(frozen=True)
class Words:
    caption: str | None
    metadata: dict[str, Any]

    @staticmethod
    def of(photo: Photo) -> "Words":
        metadata = {key: value for key, value in photo.metadata.items() if key not in FILE_KEYS}
        return Words(photo.caption if photo.caption_edited else None, metadata)

    def __bool__(self) -> bool:
        return self.caption is not None or bool(self.metadata)

    def onto(self, photo: Photo) -> Photo:
        photo = photo if self.caption is None else photo.with_caption(self.caption)
        return replace(photo, metadata=photo.metadata | self.metadata)

    def are_on(self, photo: Photo) -> bool:
        """The values are compared as JSON, because in Python 1 equals True."""
        return to_json(self.onto(photo)) == to_json(photo)

    def fit(self, photo: Photo) -> bool:
        """Tell whether these words can go onto the photo without displacing any of its own."""
        return Words.of(photo).are_on(self.onto(photo))


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True)
class SetAside:
    """A person's words that no photo shows at present, with the picture that they were written for."""

    number: int
    id: str
    """The id that the photo had."""
    caption: str | None
    metadata: dict[str, Any]
    since: str
    """When the words were set aside, in ISO 8601."""
    from_file: bool
    """If this is set, the words return to any file of their picture, and otherwise only under the same id."""
    content_hash: str
    width: Annotated[int, Field(gt=0, lt=2**31)]
    height: Annotated[int, Field(gt=0, lt=2**31)]
    taken: str | None

    def words(self) -> Words:
        return Words(self.caption, self.metadata)


@dataclass(frozen=True)
class SetAsidePage:
    set_aside: list[SetAside]
    next_cursor: str | None
    count: int
