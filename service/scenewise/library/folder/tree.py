"""A Tree is what was last seen under a root. It is read again a folder at a time."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from scenewise.domain.files import file_id, parent_of
from scenewise.library.folder.companions import SIDECAR_SUFFIXES, join_companions
from scenewise.library.folder.files import (
    MEDIA_TYPES,
    SKIPPED_KINDS,
    File,
    Rules,
    is_system_folder,
    suffix_of,
)
from scenewise.library.sources import Absence, Entry, source_at


@dataclass
class _Listing:
    files: dict[str, File] = field(default_factory=dict)
    folders: dict[str, Hashable] = field(default_factory=dict)
    """Each subfolder has its identity, which changes when a drive is mounted on it or leaves."""
    left_out: set[str] = field(default_factory=set)
    unseen: set[str] = field(default_factory=set)
    """These hidden and linked folders were not entered."""
    skipped: Counter[str] = field(default_factory=Counter)
    unreadable: dict[str, str] = field(default_factory=dict)
    was_in_use: bool = field(default=False, compare=False)
    """This very folder has held something, so it is no bare mount point even if it is empty now."""


class Tree:
    def __init__(self, root: str, exclude: Sequence[str] = ()) -> None:
        self.root, self.source, self._rules = root, source_at(root), Rules(root, exclude)
        self.files: dict[str, File] = {}
        self.changed_in: dict[str, int] = {}
        """For each file that has changed since the first look, the number of the look that saw it."""
        self.layout = 0
        """This rises whenever a folder comes, goes or is exchanged."""
        self._listings: dict[str, _Listing] = {}
        self._root_identity: Hashable = None
        self._looks = 0

    def refresh(self, folders: Iterable[str]) -> bool:
        """List the folders again, with any new folder below them. Return whether anything has changed."""
        waiting, changed = sorted({self._nearest_listed(folder) for folder in folders}, reverse=True), False
        if waiting and (identity := self._identity()) != self._root_identity:
            self._drop(self.root)
            self._root_identity, waiting = identity, [self.root]
        found: set[str] = {self.root}
        is_rearranged = False
        while waiting:
            if (folder := waiting.pop()) not in self._listings and folder not in found:
                continue
            old, new = self._listings.get(folder), self._list(folder)
            if new != old:
                found.update(entered := self._replace(folder, old or _Listing(), new))
                waiting += reversed(entered)
                is_rearranged |= old is None or old.folders != new.folders or folder in old.unreadable
                changed = True
        self._looks, self.layout = self._looks + 1, self.layout + is_rearranged
        return changed

    def outdated(self, folders: Iterable[str]) -> set[str]:
        """Return those that have changed. This changes nothing, so it may run beside `refresh`."""
        return {folder for folder in folders if self._list(folder) != self._listings.get(folder)}

    def has_folder(self, path: str) -> bool:
        return path in self._listings

    def folders(self, *, readable: bool = False) -> list[str]:
        listings = list(self._listings.items())
        return [folder for folder, listing in listings if not (readable and folder in listing.unreadable)]

    def skipped(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for listing in self._listings.values():
            counts.update(listing.skipped)
        return counts

    def unreadable(self) -> dict[str, str]:
        return {path: why for listing in self._listings.values() for path, why in listing.unreadable.items()}

    def absence(self, path: str) -> Absence | None:
        """Explain a path under the root that is not in `files`. Return None if the file is there."""
        folder, entry = self._nearest_listed(parent_of(path)), path
        while len(parent_of(entry)) > len(folder):
            entry = parent_of(entry)
        listing = self._listings[folder]
        if entry in listing.left_out or self._rules.excludes(path):
            return Absence.LEFT_OUT
        if folder in listing.unreadable:
            return Absence.UNREACHABLE
        if entry in listing.unseen or entry in listing.unreadable:
            return self.source.absence(path, self.root)
        return Absence.DELETED if entry == path and listing.was_in_use else Absence.AWAY

    def _nearest_listed(self, folder: str) -> str:
        while folder not in self._listings and len(folder) > len(self.root):
            folder = parent_of(folder)
        return folder if folder in self._listings else self.root

    def _replace(self, folder: str, old: _Listing, new: _Listing) -> list[str]:
        """Return the subfolders that have not been listed yet."""
        new.was_in_use = old.was_in_use or bool(new.files or new.folders or new.skipped)
        self._listings[folder] = new
        self._forget_files(old.files.keys() - new.files.keys())
        self.files.update(new.files)
        if self._looks:
            self.changed_in |= {
                key: self._looks for key, file in new.files.items() if old.files.get(key) != file
            }
        for path, identity in old.folders.items():
            if new.folders.get(path) != identity:
                self._drop(path)
        return [path for path in new.folders if path not in self._listings]

    def _drop(self, folder: str) -> None:
        waiting = [folder]
        while waiting:
            if listing := self._listings.pop(waiting.pop(), None):
                self._forget_files(listing.files)
                waiting += listing.folders

    def _forget_files(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.files.pop(key, None)
            self.changed_in.pop(key, None)

    def _list(self, folder: str) -> _Listing:
        listing = _Listing()
        try:
            entries = sorted(self.source.entries(folder), key=lambda entry: entry.name)
        except OSError as error:
            return _Listing(unreadable={folder: error.strerror or "It cannot be read."})
        for entry in entries:
            try:
                self._note(listing, entry)
            except OSError as error:
                listing.unreadable[entry.path] = error.strerror or "It cannot be read."
        sidecars = [entry.path for entry in entries if entry.name.lower().endswith(SIDECAR_SUFFIXES)]
        listing.files = join_companions(self.source, listing.files, sidecars)
        listing.left_out.update(file.raw for file in listing.files.values() if file.raw)
        return listing

    def _note(self, listing: _Listing, entry: Entry) -> None:
        path, suffix = entry.path, suffix_of(entry.name)
        if entry.name.startswith(".") and entry.name not in (".", ".."):  # A key can hold these two.
            if entry.is_dir():
                listing.unseen.add(path)
        elif entry.is_dir():
            if is_system_folder(path) or self._rules.excludes(path, is_folder=True):
                listing.left_out.add(path)
            elif entry.is_symlink():
                listing.unseen.add(path)
                listing.skipped["linked_folder"] += 1
            else:
                listing.folders[path] = self.source.identity(path)
        elif (suffix not in MEDIA_TYPES and suffix not in SKIPPED_KINDS) or self._rules.excludes(path):
            return
        elif suffix in SKIPPED_KINDS:
            listing.skipped[SKIPPED_KINDS[suffix]] += 1
        else:
            listing.files[file_id(path)] = File(path, self.source.stamp(path))

    def _identity(self) -> Hashable:
        try:
            return self.source.identity(self.root)
        except OSError:
            return None
