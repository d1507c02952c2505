"""A FolderSync brings a collection into step with a folder. Each run resumes from what is stored."""

import asyncio
import hashlib
import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from scenewise.domain.checks import check_id
from scenewise.domain.files import MAX_CHANGES, FileChanges, Move, StoredFile, unescape_path
from scenewise.domain.photos import Addition
from scenewise.errors import Conflict, InvalidRequest, NotFound, ServiceError
from scenewise.library.folder.companions import details_of_file
from scenewise.library.folder.files import File, holds, size_in
from scenewise.library.folder.planning import Plan, Planner
from scenewise.library.folder.tree import Absence, Tree
from scenewise.library.interface import Library, all_files, retrying
from scenewise.library.originals import read_file

logger = logging.getLogger(__name__)

_MIN_AT_ONCE = 8


@dataclass
class Tally:
    """`total` counts the pictures that can be indexed, so `indexed` reaches it when the work is done."""

    indexed: int = 0
    total: int = 0
    unreadable: int = 0
    excluded: int = 0
    missing: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    causes: dict[str, str] = field(default_factory=dict)
    """This says, by path, why each of the unreadable files and folders is so."""


class _Refusal(NamedTuple):
    cause: str
    may_pass: bool = False


class FolderSync:
    def __init__(self, library: Library, tree: Tree, collection: str, max_mb: int) -> None:
        self._library, self.tree, self.collection, self._max_mb = library, tree, collection, max_mb
        self._planner = Planner(tree)
        self.stored: dict[str, StoredFile] = {}
        self.outcomes: Counter[str] = Counter()
        self.removed: list[str] = []
        self.tally = Tally()
        self._refused: dict[File, _Refusal] = {}
        self._unchanged: list[Move] = []
        self._moved_from: set[str | None] = set()

    async def load(self) -> None:
        """Read what is stored. Another process may have added a file that the tree has not seen yet."""
        before, found = self.stored, []
        with suppress(NotFound):
            for page_of in (self._library.exclusions, self._library.files):
                found += await all_files(page_of, self.collection)
        self.stored = {old.id: old for old in found}
        unknown = [old for old in found if old.id not in before and old.id not in self.tree.files]
        folders = {os.path.dirname(unescape_path(old.file.path)) for old in unknown if not old.missing}
        await asyncio.to_thread(self.tree.refresh, folders)

    async def plan(self) -> Plan:
        plan = await asyncio.to_thread(self._planner.plan, self.stored)
        if self._refused:  # A file that has changed since it was refused is tried again.
            waiting = {self.tree.files[key]: key for key in plan.unread}
            self._refused = {file: refusal for file, refusal in self._refused.items() if file in waiting}
            return replace(plan, unread=[key for file, key in waiting.items() if file not in self._refused])
        return plan

    async def apply(
        self,
        plan: Plan,
        removing: Collection[Absence],
        progress: Callable[[], object] = lambda: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """Absent photos are marked first and removed last, since an edited file may take the place of one."""
        await self._change(FileChanges(moves=plan.moves))
        self.outcomes["moved"] += len(plan.destinations)
        removed = plan.doomed(removing)
        unmarked = [key for key in plan.absent if key in self.stored and not self.stored[key].missing]
        await self._change(FileChanges(missing=unmarked if plan.unread else sorted({*unmarked} - {*removed})))
        # A ring of moves that spans two transactions has pushed out one photo.
        unread = list(
            dict.fromkeys(plan.unread + [one.id for one in plan.moves if one.id not in self.stored])
        )
        await self._recount(plan)
        self._unchanged, self._moved_from = [], set()
        await self._read(unread, plan, progress, should_stop)
        await self._change(FileChanges(moves=self._unchanged))
        # These are marked already. The store's reply says which of them have given their place to a new file.
        await self._change(FileChanges(missing=[key for key in plan.absent if key in self._moved_from]))
        self.removed = [key for key in removed if key in self.stored]
        await self._change(FileChanges(removed=self.removed))
        self.outcomes["removed"] += len(self.removed)
        await self._recount(plan)

    async def index_copy_of(self, data: bytes) -> None:
        """Index out of turn a file that holds these bytes, so that an upload of it is known to be a copy."""

        def find() -> tuple[str, File] | None:
            files, size = list(self.tree.files.items()), str(len(data))
            waiting = (one for one in files if one[0] not in self.stored and size_in(one[1].stamp) == size)
            return next((one for one in waiting if holds(one[1].path, data)), None)

        if found := await asyncio.to_thread(find):
            key, file = found
            record = replace(self._planner.record(file, None), details_stamp=file.details_stamp)
            with suppress(InvalidRequest, Conflict):  # The scan reports these in its turn.
                details = await asyncio.to_thread(details_of_file, file, data)
                await self._library.add(self.collection, Addition(data, check_id(key), None, record, details))

    def unreadable(self) -> dict[str, str]:
        """Return the cause for each file and folder that could not be indexed, by its path."""
        return self.tree.unreadable() | {file.path: refusal.cause for file, refusal in self._refused.items()}

    async def retry_unreadable(self) -> bool:
        """A file can become readable with no change to its stamp, as when a network drive recovers."""
        failed = [file for file, refusal in self._refused.items() if refusal.may_pass]
        readable = await asyncio.to_thread(lambda: [file for file in failed if os.access(file.path, os.R_OK)])
        for file in readable:
            self._refused.pop(file, None)
        return bool(readable)

    async def _read(
        self, keys: Sequence[str], plan: Plan, progress: Callable[[], object], should_stop: Callable[[], bool]
    ) -> None:
        async def work(queue: Iterator[str]) -> None:
            for key in queue:
                file = self.tree.files[key]
                try:
                    outcome = await self._index(key, file, plan)
                    self.outcomes[outcome] += 1
                    self.tally.indexed += outcome != "excluded"
                except OSError as error:
                    self._refused[file] = _Refusal(error.strerror or str(error), may_pass=True)
                except InvalidRequest as error:
                    self._refused[file] = _Refusal(str(error))
                except ServiceError:
                    raise
                except Exception as error:  # One file must not stop the rest.
                    logger.exception("Indexing %s failed", file.path)
                    self._refused[file] = _Refusal(repr(error))
                progress()
                if should_stop():
                    return

        if not keys:
            return
        queue, at_once = iter(keys), await retrying(self._library.pictures_at_once)
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(max(_MIN_AT_ONCE, at_once)):
                    workers.create_task(work(queue))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _index(self, key: str, file: File, plan: Plan) -> str:
        try:
            check_id(key)
        except InvalidRequest as error:
            raise InvalidRequest(f"{error} A file's id is its path: rename it.") from error
        data, old = await asyncio.to_thread(read_file, Path(file.path), self._max_mb), self.stored.get(key)
        record = replace(self._planner.record(file, old), details_stamp=file.details_stamp)
        details = await asyncio.to_thread(details_of_file, file, data)
        # A photo that lost a part to a damaged database has no stamp, and must be added again.
        if old and old.file.stamp and old.content_hash == await asyncio.to_thread(_hash, data):
            self._unchanged.append(Move(key, old.content_hash, key, record, details))
            if len(self._unchanged) == MAX_CHANGES:
                self._unchanged, unchanged = [], self._unchanged
                await self._change(FileChanges(moves=unchanged))
            is_same = old.file.details_stamp in ("", file.details_stamp) or key in plan.destinations
            return "unchanged" if is_same else "updated"
        record = replace(record, moved_from=plan.twins.get(key))
        addition = Addition(data, key, file=record, details=details, is_local=not os.path.islink(file.path))
        try:
            photo = await retrying(self._library.add, self.collection, addition)
        except Conflict:
            await self._change(FileChanges(missing=[key]))  # This changes nothing, and returns the exclusion.
            return "excluded"
        self.stored[key] = StoredFile(key, photo.content_hash, photo.file or record)
        if photo.unchanged:
            return "unchanged"
        self._moved_from.add(source := photo.file.moved_from if photo.file else None)
        return "updated" if old else "moved" if source in plan.absent else "added"

    async def _change(self, changes: FileChanges) -> None:
        for part in changes.parts():
            after = []
            with suppress(NotFound):
                after = await retrying(self._library.change_files, self.collection, part)
            for key in part.ids():
                self.stored.pop(key, None)
            self.stored |= {old.id: old for old in after}

    async def _recount(self, plan: Plan) -> None:
        self.tally = await asyncio.to_thread(self._count, plan)

    def _count(self, plan: Plan) -> Tally:
        causes = self.unreadable()
        tally = Tally(unreadable=len(causes), skipped=dict(self.tree.skipped()), causes=causes)
        tally.missing = sum(key in self.stored for key in plan.absent)
        for key, file in self.tree.files.items():
            old = self.stored.get(key)
            if old and old.file.stamp == file.stamp:
                tally.excluded += old.excluded
                tally.indexed += not old.excluded and old.file.details_stamp == file.details_stamp
        tally.total = len(self.tree.files) - tally.excluded - len(self._refused)
        return tally


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
