"""From an address in a page to a file. No URL is fetched, and nothing outside the site is read."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from scenewise.errors import InvalidRequest
from scenewise.library.folder.files import MEDIA_TYPES, suffix_of
from scenewise.site.templates import literal_address

_REMOTE = re.compile(r"[a-z][a-z0-9+.-]+:|//", re.IGNORECASE)
_SUFFIXES = {".svg", *MEDIA_TYPES}
_ROOTS = ("", "static", "public")
"""Hugo, Docusaurus, Astro and others serve the last two at the root of the site."""


def without_query(address: str) -> str:
    return re.split("[?#]", address.strip(), maxsplit=1)[0]


def names_a_picture(address: str) -> bool:
    return suffix_of(address.strip()) in _SUFFIXES or suffix_of(without_query(address)) in _SUFFIXES


def mentions_a_picture(text: str) -> bool:
    return re.search("|".join(map(re.escape, _SUFFIXES)), text.lower()) is not None


class Files:
    def __init__(self, root: Path, url: str | None) -> None:
        """`url` is the address at which `root` is served, whole or only its path."""
        self._root = root
        host, path = re.match(r"((?:[a-z]+:)?//[^/]*)?(.*)", url or "").groups("")  # type: ignore[union-attr]
        self._host = (
            re.compile(rf"(?i)(https?:)?//{re.escape(host.partition('//')[2])}(?=/|$)") if host else None
        )
        self._prefix = posixpath.join("/", path, "")
        self._real_file = cache(self._real_file_at)

    def find(self, address: str, page: Path, base: str = "", endings: tuple[str, ...] = ("",)) -> Path:
        """Return the real path. `endings` are tried after the address, such as "/index.html"."""
        literal = literal_address(address)
        if literal is None:
            raise InvalidRequest("Its address is filled in by a template.")
        is_outside = False
        for path in self._paths(literal, page, literal_address(base) or ""):
            for ending in endings:
                found = self._real_file(os.path.normpath(path + ending))
                if isinstance(found, Path):
                    return found
                is_outside |= found
        raise InvalidRequest("It lies outside the folder." if is_outside else "Its file is not there.")

    def _real_file_at(self, path: str) -> Path | bool:
        """Where there is no file to read, return whether the path leads outside the site."""
        try:
            if not Path(path).is_relative_to(self._root):
                return True
            if not (real := Path(os.path.realpath(path))).is_relative_to(self._root):
                return True
            return real if real.is_file() else False
        except (OSError, ValueError):
            return False

    def _paths(self, address: str, page: Path, base: str) -> Iterator[str]:
        address, base = (self._without_host(one.replace("\\", "/")) for one in (address, base))
        if _REMOTE.match(address) or _REMOTE.match(base):
            raise InvalidRequest(
                "It is at a URL, which is not fetched. If that is this site's, give --site-url."
            )
        folder = unquote(without_query(base)).rpartition("/")
        decoded = unquote(without_query(address), errors="surrogateescape")
        # A CSV holds plain paths, and macOS spells accents in names in another way than editors do.
        forms = [decoded, address, *(unicodedata.normalize(form, decoded) for form in ("NFC", "NFD"))]
        for name in dict.fromkeys(forms):
            path = posixpath.join(folder[0] + folder[1], name)
            if not path.startswith("/"):
                yield f"{page.parent}/{path}"
            elif path.startswith(f"{self._root}/"):
                yield path
            else:
                below = path.removeprefix(self._prefix[:-1]) if path.startswith(self._prefix) else path
                yield from (f"{self._root}/{root}{below}" for root in _ROOTS)

    def _without_host(self, address: str) -> str:
        found = self._host.match(address) if self._host else None
        path = (address[found.end() :] or "/") if found else ""
        return path if path.startswith(self._prefix) else address
