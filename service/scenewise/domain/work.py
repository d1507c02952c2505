"""Slow work on stored photos, which is done in the background."""

from dataclasses import dataclass

from pydantic import with_config

from scenewise.domain.photos import Photo


@dataclass(frozen=True)
class Task:
    """A photo that this process has claimed. Its key changes if the photo is replaced, but not if edited."""

    key: int
    photo: Photo
    preview: bytes | str
    """A text is the name of its object in a bucket."""


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True)
class Progress:
    """One kind of work on one collection."""

    collection: str
    work: str
    """`models` moves the photos to the present models, and `text` reads the text in them."""
    done: int
    """The photos that this process has finished since it started."""
    remaining: int
    failed: int
    """These photos are tried again later. The log names each, with the cause."""
    running: bool
    """If this is false, the work is paused, or only failed photos are left."""
    paused: str | None
    """Why the work cannot go on for now."""

    def is_done(self) -> bool:
        return not (self.remaining or self.failed or self.running or self.paused)
