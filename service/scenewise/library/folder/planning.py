"""A scan's changes are worked out as a whole before any is applied, so that swaps come out right."""

import hashlib
import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property

from scenewise.domain.files import (
    FileRecord,
    Move,
    StoredFile,
    escape_path,
    file_id,
    is_below,
    is_in_bucket,
    unescape_path,
)
from scenewise.library.folder.files import File
from scenewise.library.folder.tree import Tree
from scenewise.library.sources import Absence, Source, names_content, size_and_time_in, size_in

_HASHES_AT_ONCE = 8
_GONE = (Absence.DELETED, Absence.AWAY)
_CLUES: tuple[Callable[[str, str], object], ...] = (
    lambda key, stamp: (_name(key), stamp),
    lambda key, stamp: size_and_time_in(stamp),
    lambda key, stamp: _name(key),
    lambda key, stamp: None,
)
"""Among copies of one content, these say which file went where. The surest comes first."""


@dataclass(frozen=True)
class Plan:
    moves: list[Move]
    """These need no model. Each comes after the move that vacates its id, unless they form a ring."""
    unread: list[str]
    """These files are new, or they or their sidecars may have changed. Those that changed last come first."""
    absent: dict[str, Absence]
    """These photos have no file, even after the moves."""
    elsewhere: set[str]
    """These absent photos belong to another root and have no copy here, so they are not pruned."""
    twins: dict[str, str]
    """For a JPEG that has joined its raw file, or a raw file that has lost its JPEG, the other's id."""

    @cached_property
    def destinations(self) -> set[str]:
        return {move.id for move in self.moves if move.source != move.id}

    def doomed(self, removing: Collection[Absence]) -> list[str]:
        return sorted(
            key for key, why in self.absent.items() if why in removing and key not in self.elsewhere
        )


class Planner:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._root_id = tree, file_id(tree.root)
        self._outermost = cache(self._outermost_root)
        self._hashes: dict[File, str | None] = {}

    def plan(self, stored: Mapping[str, StoredFile]) -> Plan:
        """This reads only the files that have the size of one that has left its place."""
        files, changed, moves = self._tree.files, [], []
        for key, file in files.items():
            if (old := stored.get(key)) is None or old.file.stamp != file.stamp:
                changed.append(key)
            elif old.missing or self._outermost(old.file.root) != old.file.root:
                moves.append(Move(key, old.content_hash, key, self.record(file, old)))
        # A file with its old size and time is very likely the same, so checking it need not hold up the plan.
        arrivals = [key for key in changed if key not in stored or not _look_alike(stored[key], files[key])]
        unseen = [old for key, old in stored.items() if key not in files]
        outside = [old for old in unseen if not is_below(old.id, self._root_id)]
        absent = {
            old.id: absence
            for old in unseen
            if is_below(old.id, self._root_id) and (absence := self._tree.absence(_path(old)))
        }
        gone_outside = _gone(self._tree.source, outside, {size_in(files[key].stamp) for key in arrivals})
        sources = [stored[key] for key in arrivals if key in stored] + gone_outside
        sources += [stored[key] for key, absence in absent.items() if absence is not Absence.UNREACHABLE]
        moves += _in_order(list(self._match(arrivals, sources)))

        left, reached = {move.source for move in moves}, {move.id for move in moves}
        elsewhere: set[str] = set()
        if gone_outside:  # A root that was renamed to this one has left copies of its photos here.
            here = {old.content_hash for key, old in stored.items() if key in files or key in left}
            roots = {old.file.root for old in gone_outside if old.content_hash in here}
            absent |= {old.id: Absence.AWAY for old in gone_outside if old.file.root in roots}
            elsewhere = {old.id for old in gone_outside if old.content_hash not in here}
        unread = [key for key in changed if key not in reached]
        records = {key: old.file for key, old in stored.items() if key in files and not old.excluded}
        records |= {move.id: move.file for move in moves if not stored[move.source].excluded}
        waiting = set(unread)
        unread += [
            key
            for key, record in records.items()
            if record.details_stamp != files[key].details_stamp and key not in waiting
        ]
        unread.sort(key=lambda key: -self._tree.changed_in.get(key, 0))
        absent = {key: why for key, why in absent.items() if key not in left and not stored[key].excluded}
        twins = {file_id(unescape_path(raw)): key for key in absent if (raw := stored[key].file.raw)}
        twins |= {key: file_id(raw) for key in unread if (raw := files[key].raw) and file_id(raw) in absent}
        return Plan(moves, unread, absent, elsewhere, twins)

    def record(self, file: File, old: StoredFile | None) -> FileRecord:
        """The record says that the details are as they were, since only reading the file renews them."""
        root = self._outermost(old.file.root) if old else escape_path(self._tree.root)
        raw, details_stamp = file.raw and escape_path(file.raw), old.file.details_stamp if old else ""
        return FileRecord(escape_path(file.path), root, file.stamp, raw=raw, details_stamp=details_stamp)

    def _outermost_root(self, recorded: str) -> str:
        """Indexing a subfolder of an earlier root must not hide that subfolder's name from searches."""
        is_inside = is_below(self._root_id, file_id(unescape_path(recorded)))
        return recorded if is_inside else escape_path(self._tree.root)

    def _match(self, arrivals: list[str], sources: list[StoredFile]) -> Iterator[Move]:
        files, hashes = self._tree.files, self._hash(arrivals, sources)
        free = {old.id: old for old in sorted(sources, key=lambda old: (old.excluded, old.missing))}
        for clue in (lambda key, stamp: key, *_CLUES):
            waiting: dict[object, deque[StoredFile]] = defaultdict(deque)
            for old in free.values():
                waiting[old.content_hash, clue(old.id, old.file.stamp)].append(old)
            for key in list(hashes):
                if found := waiting.get((hashes[key], clue(key, files[key].stamp))):
                    old = free.pop(found.popleft().id)
                    del hashes[key]
                    yield Move(old.id, old.content_hash, key, self.record(files[key], old))

    def _hash(self, arrivals: list[str], sources: list[StoredFile]) -> dict[str, str | None]:
        """Renaming a folder leaves its files' names and stamps as they were, so those need no reading."""
        sizes = {size_in(old.file.stamp) for old in sources}
        known: dict[tuple[str, str], str | None] = {}
        for old in sources:
            label = _label(old.id, old.file.stamp)
            known[label] = (
                old.content_hash if known.get(label, old.content_hash) == old.content_hash else None
            )
        wanted = {key: file for key in arrivals if size_in((file := self._tree.files[key]).stamp) in sizes}
        hashes = {
            file: known.get(_label(key, file.stamp)) or self._hashes.get(file) for key, file in wanted.items()
        }
        unknown = [file for file, content_hash in hashes.items() if content_hash is None]
        with ThreadPoolExecutor(_HASHES_AT_ONCE) as threads:
            self._hashes = hashes | dict(zip(unknown, threads.map(self._read_hash, unknown), strict=True))
        return {key: self._hashes[file] for key, file in wanted.items()}

    def _read_hash(self, file: File) -> str | None:
        try:
            return hashlib.sha256(self._tree.source.read(file.path, math.inf, file.stamp)).hexdigest()
        except OSError:
            return None


def _gone(source: Source, outside: Iterable[StoredFile], sizes: set[str]) -> list[StoredFile]:
    """Return the files of other roots that are gone with their root, or that may have moved here."""
    root_is_gone = cache(lambda root: source.absence(root, root) in _GONE)
    return [
        old
        for old in outside
        if root_is_gone(root := unescape_path(old.file.root))
        or (size_in(old.file.stamp) in sizes and source.absence(_path(old), root) in _GONE)
    ]


def _in_order(moves: list[Move]) -> Iterator[Move]:
    """Many moves take several transactions, and one that came too early would push out a photo."""
    by_source = {move.source: move for move in moves}
    for move in moves:
        chain, key = [], move.source
        while step := by_source.pop(key, None):
            chain.append(step)
            key = step.id
        yield from reversed(chain)


def _look_alike(old: StoredFile, file: File) -> bool:
    return size_and_time_in(old.file.stamp) == size_and_time_in(file.stamp)


def _label(photo_id: str, stamp: str) -> tuple[str, str]:
    """Files that share this have the same content."""
    return "" if names_content(stamp) else _name(photo_id), stamp


def _name(photo_id: str) -> str:
    return photo_id.rpartition("/")[2]


def _path(old: StoredFile) -> str:
    path = unescape_path(old.file.path)
    return path if is_in_bucket(path) else os.path.normpath(path)
