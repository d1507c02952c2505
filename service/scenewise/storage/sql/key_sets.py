"""Sets of photo keys, which may hold most of a collection and so are kept as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from scenewise.storage.sql.photo_rows import PhotoRows


class PhotoSet(ABC):
    """Some of a collection's photos. It is false only if it is known to be empty."""

    @abstractmethod
    def __invert__(self) -> "PhotoSet": ...

    @abstractmethod
    def __and__(self, other: "PhotoSet") -> "PhotoSet": ...

    def __or__(self, other: "PhotoSet") -> "PhotoSet":
        return ~(~self & ~other)

    def __sub__(self, other: "PhotoSet") -> "PhotoSet":
        return self & ~other

    @abstractmethod
    def holds(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]: ...

    def among(self, keys: Iterable[int]) -> set[int]:
        """Return those of the keys that are in the set."""
        asked = np.fromiter(keys, np.int64)
        return set(asked[self.holds(asked)].tolist())

    def count(self, photos: int) -> int:
        """Return the most that the set can hold in a collection of so many photos."""
        return photos


@dataclass(frozen=True, eq=False)
class KeySet(PhotoSet):
    keys: NDArray[np.int64]
    """They are distinct, and in order."""
    is_complement: bool = False
    """If this is set, the set holds every photo but those of `keys`."""

    @staticmethod
    def of(keys: Iterable[int]) -> "KeySet":
        distinct = sorted(set(keys))
        return KeySet(np.array(distinct, np.int64)) if distinct else NO_PHOTO

    def __bool__(self) -> bool:
        return self.is_complement or bool(len(self.keys))

    def __invert__(self) -> "KeySet":
        return KeySet(self.keys, not self.is_complement)

    @overload
    def __and__(self, other: "KeySet") -> "KeySet": ...

    @overload
    def __and__(self, other: PhotoSet) -> PhotoSet: ...

    def __and__(self, other: PhotoSet) -> PhotoSet:
        if not isinstance(other, KeySet):
            return other & self
        if not len(other.keys):
            return self if other.is_complement else other
        if not len(self.keys):
            return other if self.is_complement else self
        if not (self.is_complement or other.is_complement) and len(other.keys) < len(self.keys):
            return other & self  # The fewer keys are looked up among the more.
        if not self.is_complement:
            return KeySet(self.keys[other.holds(self.keys)])
        return ~_distinct(np.concatenate([self.keys, other.keys])) if other.is_complement else other & self

    def holds(self, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
        if not (len(keys) and len(self.keys)):
            return np.full(len(keys), self.is_complement)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return (self.keys[places] == keys) != self.is_complement

    def count(self, photos: int) -> int:
        return max(0, photos - len(self.keys)) if self.is_complement else len(self.keys)


NO_PHOTO = KeySet(np.empty(0, np.int64))
EVERY_PHOTO = ~NO_PHOTO


def is_one_of(column: sa.ColumnElement[int], numbers: Sequence[int]) -> sa.ColumnElement[bool]:
    """The numbers are written into the statement, because a database takes only so many parameters."""
    return column.in_(sa.bindparam(None, list(numbers), expanding=True, literal_execute=True))


def as_one_text(keys: sa.Select) -> sa.Select:
    """The keys then come in one row, several times faster than a driver returns a row for each."""
    return sa.select(sa.func.aggregate_strings(sa.cast(keys.subquery().c.key, sa.Text), " "))


def read_keys(rows: PhotoRows, statement: sa.Select, **parameters: object) -> KeySet:
    """Run a statement that `as_one_text` made."""
    text = rows.execute(statement, **parameters).scalar()
    return _distinct(np.fromstring(text, np.int64, sep=" ")) if text else NO_PHOTO


def _distinct(keys: NDArray[np.int64]) -> KeySet:
    ordered = np.sort(keys, kind="stable")  # This kind is quickest for keys that come in sorted runs.
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return KeySet(ordered[is_new])
