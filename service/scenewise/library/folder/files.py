"""Which files under a folder are pictures to index."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from scenewise.domain.files import inside, is_in_bucket
from scenewise.errors import InvalidRequest

_PICTURES = {
    "jpeg": ".jpg .jpeg .jpe .jfif .mpo",
    "png": ".png .apng",
    "webp": ".webp",
    "gif": ".gif",
    "tiff": ".tif .tiff",
    "bmp": ".bmp",
    "x-portable-anymap": ".pnm .ppm .pgm .pbm",
    "heic": ".heic .heif .hif",
    "avif": ".avif",
    "x-dcraw": ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .raf .orf .rw2 .raw .rwl .pef .srw .x3f "
    ".3fr .fff .iiq .kdc .dcr .k25 .mrw .erf .mef .mos .gpr",
}
_SKIPPED = {
    "video": ".mp4 .m4v .mov .avi .mkv .webm .mts .m2ts .3gp .3g2 .mpg .mpeg .wmv .flv .insv",
    "jpeg_xl": ".jxl",
    "other_format": ".svg .psd .psb .xcf .jp2 .j2k .jxr .exr .hdr .tga .eps",
}
MEDIA_TYPES = {suffix: f"image/{kind}" for kind, suffixes in _PICTURES.items() for suffix in suffixes.split()}
SKIPPED_KINDS = {suffix: kind for kind, suffixes in _SKIPPED.items() for suffix in suffixes.split()}
"""People expect these files among their photos, so they are counted although they cannot be indexed."""

DETAILS_VERSION = "1"
"""Raising this makes the next scan read every file's details again."""

_SYSTEM_FOLDERS = {
    *("@eadir", "@transcode", "__macosx", "system volume information", "lost+found"),
    *("#recycle", "@recycle", "$recycle.bin", "recycler", "network trash folder"),
    *("#snapshot", "@snapshot", "@snapshots", "@sharesnap", "@recently-snapshot", "~snapshot"),
}
"""NAS systems, Windows and macOS keep thumbnails, deleted files and snapshots in these folders."""
_APPLE_LIBRARIES = (".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary")
_APPLE_ORIGINALS = ("originals", "masters")
_FIRST_BYTES = 16384


class File(NamedTuple):
    path: str
    stamp: str
    sidecars: tuple[tuple[str, str], ...] = ()
    """These paths, each with its stamp, are in order of trust."""
    raw: str | None = None
    details_stamp: str = DETAILS_VERSION


def suffix_of(name: str) -> str:
    return "." + name.rpartition(".")[2].lower() if "." in name else ""


class Rules:
    """The rules say what is left out under a root. Patterns are those of .gitignore, in any letter case."""

    def __init__(self, root: str, patterns: Sequence[str]) -> None:
        self._prefix = inside(root)
        lines = [line for text in patterns for line in (re.sub("^#", r"\\#", text), *self._as_paths(text))]
        try:
            self._patterns = GitIgnoreSpec.from_lines(map(str.lower, lines)) if lines else None
        except ValueError as error:
            raise InvalidRequest(f"--exclude: {error}.") from error

    def _as_paths(self, text: str) -> Iterator[str]:
        """People also give a path, from the root or from where they are, which may hold brackets."""
        if is_in_bucket(self._prefix):
            below = text.removeprefix(self._prefix)
            yield from ["/" + _literal(below), *["/" + below] * (below != text)]
            return
        for path in map(os.path.abspath, (os.path.join(self._prefix, text), text)):
            path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            if path.startswith(self._prefix) and (os.path.lexists(path) or os.sep in text):
                below = path.removeprefix(self._prefix).replace(os.sep, "/")
                yield "/" + (_literal(below) if os.path.lexists(path) else below)

    def excludes(self, path: str, *, is_folder: bool = False) -> bool:
        if self._patterns is None:
            return False
        below = path.removeprefix(self._prefix).replace(os.sep, "/").lower()
        return self._patterns.match_file(below + "/" * is_folder)


def _literal(path: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


def is_system_folder(path: str) -> bool:
    parent, name = os.path.split(path.casefold())
    if parent.endswith(_APPLE_LIBRARIES):  # The rest of such a library is thumbnails and edited versions.
        return name not in _APPLE_ORIGINALS
    return name in _SYSTEM_FOLDERS or name.endswith(".lrdata")


def hash_file(path: str) -> str | None:
    """Return None if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def holds(path: str, data: bytes) -> bool:
    """Uncompressed pictures often share a size, so a file's start is compared before the rest is read."""
    try:
        with open(path, "rb") as file:
            return file.read(_FIRST_BYTES) == data[:_FIRST_BYTES] and file.read() == data[_FIRST_BYTES:]
    except OSError:
        return False
