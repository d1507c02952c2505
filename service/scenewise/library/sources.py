"""A Source is where a scan's files lie: a folder on a disk, or a prefix in a bucket."""

import os
import stat
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from scenewise.domain.files import is_in_bucket, parent_of
from scenewise.errors import BucketRefused, BucketUnavailable, TooLarge
from scenewise.settings import MEGABYTE
from scenewise.storage.bucket import Bucket, Listed, cause_of, split_url

_ETAG = "-etag:"


class Absence(Enum):
    """Why a stored photo's file is not among those that were seen."""

    DELETED = auto()
    AWAY = auto()
    """Its whole folder is gone or empty, as when a drive is not mounted."""
    UNREACHABLE = auto()
    """It may well be there, behind a folder that cannot be read."""
    LEFT_OUT = auto()


class BucketEntry(NamedTuple):
    """This stands in for `os.DirEntry`."""

    name: str
    path: str
    is_folder: bool

    def is_dir(self) -> bool:
        return self.is_folder

    def is_symlink(self) -> bool:
        return False


Entry = os.DirEntry[str] | BucketEntry


class Source(ABC):
    """An OSError concerns one file or folder. A ServiceError concerns them all, and must stop the scan."""

    def __init__(self, root: str) -> None:
        self.root = root

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """Another process gets only the root, and makes its own client."""
        return type(self), (self.root,)

    @abstractmethod
    def entries(self, folder: str) -> Iterable[Entry]: ...

    @abstractmethod
    def identity(self, folder: str) -> Hashable:
        """Return a value that changes when a drive is mounted on the folder, or leaves it."""

    @abstractmethod
    def stamp(self, path: str) -> str:
        """Return a text that begins with the file's size, and changes whenever the file does."""

    @abstractmethod
    def read(self, path: str, max_mb: float, stamp: str) -> bytes:
        """`stamp` is the one that the file was last seen with."""

    @abstractmethod
    def own_path(self, path: str) -> str | None:
        """Return the path to read, or None if this one does not lead to a file under the root."""

    def absence(self, path: str, root: str) -> Absence | None:
        """Look for a root, or a file of it, that the scan has not listed. Return None if it is there."""
        if is_in_bucket(path):
            return Absence.UNREACHABLE
        try:
            os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return Absence.AWAY
        except (OSError, ValueError):
            return Absence.UNREACHABLE
        return None


class DiskSource(Source):
    def entries(self, folder: str) -> Iterable[Entry]:
        with os.scandir(folder) as found:
            return list(found)

    def identity(self, folder: str) -> Hashable:
        status = os.stat(folder)
        return status.st_dev, status.st_ino

    def stamp(self, path: str) -> str:
        if not stat.S_ISREG((status := os.stat(path)).st_mode):  # Reading a named pipe would never end.
            raise OSError(None, "It is not a regular file.")
        return stamp_of(status)

    def read(self, path: str, max_mb: float, stamp: str) -> bytes:
        return read_file(Path(path), max_mb)

    def own_path(self, path: str) -> str | None:
        real = Path(os.path.realpath(path))
        return str(real) if real.is_relative_to(self.root) and real.is_file() else None


class BucketSource(Source):
    """A path is `s3://BUCKET/KEY`, and each slash in a key ends a folder. The root is listed only once."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._bucket = Bucket(split_url(root)[0])
        self._stamps: dict[str, dict[str, str]] = {}

    def entries(self, folder: str) -> Iterable[Entry]:
        return self._folders.get(folder, ())

    def identity(self, folder: str) -> Hashable:
        return folder

    def stamp(self, path: str) -> str:
        if (stamp := self._stamps_under(self.root).get(path)) is None:
            raise IsADirectoryError(None, "It is a folder.")
        return stamp

    def read(self, path: str, max_mb: float, stamp: str) -> bytes:
        _check_size(int(size_in(stamp) or 0), max_mb)
        try:
            return self._bucket.get(split_url(path)[1], stamp.partition(_ETAG)[2])
        except (BucketRefused, BucketUnavailable) as error:
            self._bucket.has_any(_prefix(self.root))  # This raises too, unless the fault is the object's.
            cause = cause_of(error.s3_code) if isinstance(error, BucketRefused) else str(error)
            raise OSError(None, cause) from None

    def own_path(self, path: str) -> str | None:
        return path if path.startswith(f"{self.root}/") else None

    def absence(self, path: str, root: str) -> Absence | None:
        """Another bucket may be at another endpoint, so it is never asked."""
        if not f"{root}/".startswith(f"s3://{self._bucket.name}/"):
            return super().absence(path, root)
        try:
            is_there = (
                self._bucket.has_any(_prefix(root)) if path == root else path in self._stamps_under(root)
            )
        except BucketRefused:
            return Absence.UNREACHABLE
        return None if is_there else Absence.AWAY

    def _stamps_under(self, root: str) -> dict[str, str]:
        if root not in self._stamps:
            listed = self._bucket.objects(_prefix(root))
            self._stamps[root] = {f"s3://{self._bucket.name}/{one.key}": _stamp(one) for one in listed}
        return self._stamps[root]

    @cached_property
    def _folders(self) -> dict[str, list[BucketEntry]]:
        """A key that ends in a slash becomes a file with no name, which no scan takes."""
        folders: dict[str, list[BucketEntry]] = defaultdict(list)
        for path in self._stamps_under(self.root):
            is_folder, is_new = False, True
            while is_new and path != self.root:
                is_new = (parent := parent_of(path)) not in folders
                folders[parent].append(BucketEntry(path[len(parent) + 1 :], path, is_folder))
                path, is_folder = parent, True
        return folders


def source_at(root: str) -> Source:
    return BucketSource(root) if is_in_bucket(root) else DiskSource(root)


def read_file(path: Path, max_mb: float) -> bytes:
    _check_size(path.stat().st_size, max_mb)
    return path.read_bytes()


def stamp_of(status: os.stat_result) -> str:
    """A program can keep a file's size and modification time as it writes, but not its change time.

    On Windows `st_ctime` is the time of creation, so the file's number stands in, which a rewrite changes.
    """
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino if os.name == 'nt' else status.st_ctime_ns}"


def size_in(stamp: str) -> str:
    return stamp.partition("-")[0]


def size_and_time_in(stamp: str) -> tuple[str, ...]:
    """An object's ETag takes the place of the time."""
    return tuple(stamp.split("-")[:2])


def names_content(stamp: str) -> bool:
    """Tell whether all files with this stamp have the same bytes, whatever their names."""
    return _ETAG in stamp


def _stamp(listed: Listed) -> str:
    """A copy keeps its ETag but not its time. Gateways to a file system may give no ETag, or one of zeros."""
    if listed.etag.partition("-")[0].strip("0"):
        return f"{listed.size}{_ETAG}{listed.etag}"
    return f"{listed.size}-{listed.modified.timestamp()}"


def _prefix(root: str) -> str:
    return split_url(f"{root}/")[1]


def _check_size(size: int, max_mb: float) -> None:
    if size > max_mb * MEGABYTE:
        raise TooLarge(f"The file is larger than {max_mb} MB. Raise --max-body-mb.")
