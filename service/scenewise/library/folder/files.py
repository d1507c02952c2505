"""The picture files under a folder are found and read here."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scenewise.errors import TooLarge
from scenewise.settings import MEGABYTE

_SUFFIXES = {
    "jpeg": ".jpg .jpeg .jpe .jfif .mpo",
    "png": ".png .apng",
    "webp": ".webp",
    "gif": ".gif",
    "tiff": ".tif .tiff",
    "bmp": ".bmp",
    "x-portable-anymap": ".pnm .ppm .pgm .pbm",
    "heic": ".heic .heif .hif",
    "avif": ".avif",
}
MEDIA_TYPES = {suffix: f"image/{kind}" for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_NOT_PHOTOS = ("@eaDir", "#recycle", "$RECYCLE.BIN")
"""NAS systems and Windows keep thumbnails and deleted files in these folders."""


@dataclass(frozen=True)
class File:
    path: Path
    stamp: str
    """The stamp changes when the file's size or modification time does."""


def photo_id(path: Path) -> str:
    """A photo's id is its whole path, because cameras give photos in different folders the same name."""
    return path.as_posix().lstrip("/")


def scan(folder: Path, failed: Callable[[Path, str], None]) -> dict[str, File]:
    """Return the picture files by photo id. Hidden names and links to folders are skipped."""

    def report(error: OSError) -> None:
        failed(Path(error.filename), error.strerror or "cannot be read")

    found = {}
    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_PHOTOS)
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.suffix.lower() in MEDIA_TYPES:
                try:
                    status = path.stat()
                except OSError as error:
                    report(error)
                else:
                    found[photo_id(path)] = File(path, f"{status.st_size}-{status.st_mtime_ns}")
    return found


def read_file(path: Path, max_mb: int) -> bytes:
    if path.stat().st_size > max_mb * MEGABYTE:
        raise TooLarge(f"The file is larger than {max_mb} MB. Raise --max-body-mb.")
    return path.read_bytes()


def has_vanished(path: Path) -> bool:
    """Tell whether the file is gone. A file that exists but cannot be reached is not gone."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
