"""Sets of photos that are too large to list, and a snapshot that returns them in place of long lists.

Such a set is a tree of terms. Milvus can filter by it, and the database can test a few keys against it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from scenewise.domain.filters import MAX_WORDS, And, Condition, Holds, Not, Or, Reads
from scenewise.storage.search.scores import Nearest
from scenewise.storage.sql.key_sets import EVERY_PHOTO, NO_PHOTO, KeySet, PhotoSet
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.read_text import TextMatch, keys_with_text
from scenewise.storage.sql.snapshot import Snapshot
from scenewise.storage.sql.term_lookups import read_among, read_if_few, read_short_lists
from scenewise.storage.sql.terms import SOURCES, Sought, Source, sought_by, word_term, word_terms

MOST_LISTED = 1000
"""The photos of a term are listed up to this many."""
_TEXT_CANDIDATES = 1000


class Unlisted(PhotoSet):
    def __invert__(self) -> PhotoSet:
        return Outside(self)

    def __and__(self, other: PhotoSet) -> PhotoSet:
        if isinstance(other, KeySet):
            if not other.is_complement:
                return KeySet(other.keys[self.holds(other.keys)]) if other else other
            if not len(other.keys):
                return self
        return Common((*_parts(self), *_parts(other)))


@dataclass(frozen=True, eq=False)
class Posted(Unlisted):
    """The photos that have a sought term."""

    rows: PhotoRows
    sought: Sought

    def holds(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        return (read_among(self.rows, self.sought, keys.tolist()) if len(keys) else NO_PHOTO).holds(keys)


@dataclass(frozen=True, eq=False)
class Outside(Unlisted):
    part: PhotoSet

    def __invert__(self) -> PhotoSet:
        return self.part

    def holds(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        return ~self.part.holds(keys)


@dataclass(frozen=True, eq=False)
class Common(Unlisted):
    """The photos that are in every part."""

    parts: tuple[PhotoSet, ...]

    def holds(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        held = np.ones(len(keys), bool)
        for part in self.parts:
            held[held] = part.holds(keys[held])
        return held


def _parts(photos: PhotoSet) -> tuple[PhotoSet, ...]:
    return photos.parts if isinstance(photos, Common) else (photos,)


def _common(sets: Iterable[PhotoSet]) -> PhotoSet:
    """No set is taken from `sets` once the result is known to be empty."""
    kept: PhotoSet = EVERY_PHOTO
    for photos in sets:
        if not (kept := kept & photos):
            break
    return kept


class BoundedSnapshot(Snapshot):
    """It reads a bounded number of keys for each word or value, however many photos have it."""

    def __init__(self, rows: PhotoRows, nearest: Nearest, count: Callable[[PhotoSet], int]) -> None:
        super().__init__(rows)
        self._nearest, self._count = nearest, count
        self._posted = cache(self._read_posted)
        self.has_left_out_text = False
        """More photos may hold the query's text than `keys_with_text` has returned."""

    def count(self, among: PhotoSet, photos: int) -> int:
        return self._count(among) if isinstance(among, Unlisted) else among.count(photos)

    def keys_matching(self, condition: Condition) -> PhotoSet:
        match condition:
            case Holds(words, by):
                return self.keys_with_words(words, SOURCES[by])
            case Reads(words):
                return _common(self._posted((word_term(word, Source.READ),)) for word in words)
            case Not(part):
                return ~self.keys_matching(part)
            case And(parts):
                return _common(map(self.keys_matching, parts))
            case Or(parts):
                return ~_common(~self.keys_matching(part) for part in parts)
            case _:
                return self._posted(sought_by(condition))

    def keys_with_words(self, words: Sequence[str], sources: Sequence[Source]) -> PhotoSet:
        if not 1 <= len(words) <= MAX_WORDS:
            return NO_PHOTO
        return _common(
            self._posted(word_terms(word, sources)) for word in sorted(words, key=len, reverse=True)
        )

    def keys_with_text(self, text: str, among: PhotoSet) -> dict[int, TextMatch]:
        return keys_with_text(self._rows, text, among, partial(self._read_lists, among))

    def _read_posted(self, sought: Sought) -> PhotoSet:
        listed = read_if_few(self._rows, sought, MOST_LISTED)
        return Posted(self._rows, sought) if listed is None else listed

    def _read_lists(
        self, among: PhotoSet, terms: list[bytes], words: list[list[bytes]], pairs: list[bytes]
    ) -> dict[bytes, NDArray[np.int64]]:
        """A long list is read only for the photos of the short ones, and for the nearest with every word."""
        short, long = read_short_lists(self._rows, terms, MOST_LISTED)
        candidates = {key for keys in short.values() for key in keys}
        if long:
            # A word or a pair that no photo holds may be mistyped, and is not asked for.
            posted = {*short, *long}
            held = (tuple(posted.intersection(spellings)) for spellings in words)
            with_words = among & _common(map(self._posted, filter(None, held)))
            with_phrase = with_words & _common(self._posted((pair,)) for pair in pairs if pair in posted)
            for holding in (with_words, with_phrase):
                candidates.update(nearest := self._nearest.best(_TEXT_CANDIDATES, holding))
                self.has_left_out_text |= len(nearest) == _TEXT_CANDIDATES
        lists = {term: np.array(keys, np.int64) for term, keys in short.items()}
        return lists | {term: read_among(self._rows, (term,), list(candidates)).keys for term in long}
