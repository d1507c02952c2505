"""A Gap is a place in a page where a picture lacks alt text."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

ICON_SIDE = 48
"""A picture with fewer pixels than this on its long side is taken for an icon."""


class Slot(NamedTuple):
    """The characters from `start` to `end` are replaced by `before`, the escaped alt text and `after`."""

    start: int
    end: int
    syntax: Literal["attribute", "markdown", "cell"]
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Gap:
    slot: Slot
    addresses: tuple[str, ...] = ()
    """The picture's addresses as the page gives them. The first that leads to a file is used."""
    context: str = ""
    """The words near the picture."""
    base: str = ""
    """The address in the page's <base>."""
    link: str | None = None
    """The address of the link of which the picture is the only content."""
    drawing: bytes | None = None
    """An inline SVG has its source here, and no address."""
    doubt: str = ""
    """Why a person must decide on the text, however good the caption is."""
    is_placeholder: bool = False
    """It has alt text that says nothing, such as the file's name."""

    @property
    def label(self) -> str:
        if self.addresses:
            return "data URI" if self.addresses[0].lower().startswith("data:") else self.addresses[0]
        return "inline SVG" if self.drawing else "picture with no address"


def is_icon_sized(*sides: str | None) -> bool:
    """Each side is the value of an attribute `width` or `height`."""
    pixels = [re.fullmatch(r"\s*(\d+(?:\.\d+)?)(?:px)?\s*", side or "") for side in sides]
    return all(found and float(found[1]) < ICON_SIDE for found in pixels)
