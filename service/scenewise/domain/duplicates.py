"""Photos that are copies of one picture form a group. Comparisons of pairs of photos are joined here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import with_config

from scenewise.domain.dates import are_of_one_burst

Match = Literal["original", "identical", "copy", "cropped"]
Relation = Literal["copy", "part", "whole"]
"""One photo shows all that another does, a part of it, or a whole of which the other is a part."""
_REVERSED: dict[Relation, Relation] = {"copy": "copy", "part": "whole", "whole": "part"}


class Link(NamedTuple):
    key: int
    other_key: int
    relation: Relation


class Linked(NamedTuple):
    """What decides the place of a photo in a group."""

    content_hash: str
    width: int
    height: int
    taken: str | None
    missing: bool
    caption_edited: bool

    def rank(self) -> tuple[bool, int, bool, bool]:
        """The copy that is best to keep sorts first."""
        return self.missing, -self.width * self.height, self.taken is None, not self.caption_edited

    def may_be(self, other: "Linked") -> bool:
        return not are_of_one_burst(self.taken, other.taken)


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True)
class Duplicate:
    id: str
    match: Match
    """This says what the photo is to the first of its group. A `copy` was resized, saved again or turned."""
    width: int
    height: int
    content_hash: str
    caption: str
    caption_edited: bool
    taken: str | None
    missing: bool
    path: str | None
    """The path of its file, if it was indexed from a folder."""


@dataclass(frozen=True)
class Group:
    """The first photo is the best to keep: uncropped, not missing, and the largest."""

    photos: list[Duplicate]


@with_config(use_attribute_docstrings=True)
@dataclass(frozen=True)
class Duplicates:
    groups: list[Group]
    count: int
    """The groups of all pages."""
    pending: int
    """These photos have not been compared yet. Each request compares more, so ask until none is left."""


def group(photos: Mapping[int, Linked], links: Iterable[Link]) -> list[dict[int, Match]]:
    """Return each group's keys, the best first. The group with the newest photo comes first.

    A photo joins just one other. So a thumbnail or a crop that fits two different photos does not unite them.
    """
    related: dict[tuple[int, Relation], list[int]] = defaultdict(list)
    for key, other, relation in links:
        related[key, relation].append(other)
        related[other, _REVERSED[relation]].append(key)
    ranked = sorted(photos, key=lambda key: (*photos[key].rank(), key))
    places = {key: place for place, key in enumerate(ranked)}

    def best(key: int, others: Iterable[int]) -> int | None:
        allowed = (other for other in others if photos[key].may_be(photos[other]))
        return min(allowed, key=places.__getitem__, default=None)

    best_copy: dict[int, int] = {}
    by_content: dict[str, int] = {}
    for key in ranked:
        joined = best(key, (best_copy[other] for other in related[key, "copy"] if other in best_copy))
        best_copy[key] = by_content.setdefault(photos[key].content_hash, key if joined is None else joined)

    cut_from: dict[int, int] = {}

    def first_of(key: int) -> int:
        key = best_copy[key]
        while key in cut_from:
            key = cut_from[key]
        return key

    for key in ranked:
        if (own := best_copy[key]) not in cut_from:
            whole = best(own, set(map(first_of, related[key, "part"])) - {own})
            cut_from |= {} if whole is None else {own: whole}

    groups: dict[int, dict[int, Match]] = {}
    for key in ranked:
        members = groups.setdefault(first := first_of(key), {first: "original"})
        if photos[key].content_hash == photos[first].content_hash:
            members.setdefault(key, "identical")
        else:
            members[key] = "copy" if best_copy[key] == first else "cropped"
    return sorted((members for members in groups.values() if len(members) > 1), key=max, reverse=True)
