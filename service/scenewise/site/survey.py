"""A survey lists a site's pages, and the gaps in each. It opens no picture."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scenewise.errors import InvalidRequest
from scenewise.library.folder.files import Rules, is_system_folder
from scenewise.site.gaps import Gap
from scenewise.site.pages import HTML, MARKDOWN, TABLES, Page

SUFFIXES = (*HTML, *MARKDOWN, *TABLES)
_OTHER_PEOPLES = ("node_modules", "site-packages", "bower_components")


@dataclass(frozen=True)
class Place:
    page: Path
    line: int
    gap: Gap
    page_hash: bytes
    """The page may be edited while its pictures are described, which would move the gap."""


@dataclass
class Survey:
    root: Path
    places: list[Place] = field(default_factory=list)
    pages: int = 0
    placeholders: int = 0
    """The number of alt texts that say nothing, and were not asked for."""
    skipped: dict[Path, str] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def hash_page(page: Page) -> bytes:
    return hashlib.sha256(page.data).digest()


def cause_of(error: OSError | InvalidRequest) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) and error.strerror else str(error)


def survey(target: Path, exclude: Sequence[str], with_placeholders: bool) -> Survey:
    """`target` is the real path of a folder or of one page."""
    found = Survey(target if target.is_dir() else target.parent)
    for path in _pages(target, Rules(str(target), exclude), found) if target.is_dir() else [target]:
        try:
            page = Page(path)
            gaps = page.gaps()
        except (OSError, InvalidRequest) as error:
            is_unasked_table = path != target and path.suffix.lower() in TABLES  # Sites hold data too.
            (found.skipped if is_unasked_table else found.failed)[path] = cause_of(error)
            continue
        if page.table.new_column and path != target:
            found.skipped[path] = (
                "It lists pictures, but has no column `alt`. To add one, give this file as DIR."
            )
            continue
        wanted = [gap for gap in gaps if with_placeholders or not gap.is_placeholder]
        page_hash = hash_page(page) if wanted else b""
        found.places += [Place(path, line, gap, page_hash) for line, gap in page.with_lines(wanted)]
        found.pages, found.placeholders = found.pages + 1, found.placeholders + len(gaps) - len(wanted)
    return found


def _pages(root: Path, rules: Rules, found: Survey) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        found.failed[Path(error.filename)] = cause_of(error)

    def is_wanted(path: str, *, is_folder: bool) -> bool:
        if os.path.basename(path).startswith(".") or rules.excludes(path, is_folder=is_folder):
            return False
        if is_folder and (os.path.basename(path) in _OTHER_PEOPLES or is_system_folder(path)):
            return False
        # What a link within the site leads to is read under its own name.
        if (is_link := os.path.islink(path)) and not Path(os.path.realpath(path)).is_relative_to(root):
            found.skipped[Path(path)] = "It is a link that leads outside the folder."
        return not is_link and (is_folder or os.path.isfile(path))

    for folder, folders, names in os.walk(root, onerror=fail):
        folders[:] = [
            name for name in sorted(folders) if is_wanted(os.path.join(folder, name), is_folder=True)
        ]
        paths = (os.path.join(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIXES))
        yield from (Path(path) for path in paths if is_wanted(path, is_folder=False))
