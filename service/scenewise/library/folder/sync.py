"""A FolderSync brings a collection into step with a folder. Each run resumes from what is stored."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from scenewise.domain.checks import check_id
from scenewise.domain.files import (
    MAX_CHANGES,
    FileChanges,
    Move,
    StoredFile,
    id_prefix,
    parent_of,
    unescape_path,
)
from scenewise.domain.photos import AddedPhoto, Addition
from scenewise.errors import Conflict, InvalidRequest, NotFound
from scenewise.library.folder.companions import READ_AGAIN, details_of_file
from scenewise.library.folder.files import File, holds
from scenewise.library.folder.jobs import Job, Outcome, Refusal, Runner, local_runner
from scenewise.library.folder.planning import Plan, Planner
from scenewise.library.folder.tree import Tree
from scenewise.library.interface import Library, all_files, retrying
from scenewise.library.sources import Absence, size_in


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


class FolderSync:
    def __init__(
        self, library: Library, tree: Tree, collection: str, max_mb: int, runner: Runner | None = None
    ) -> None:
        self._library, self.tree, self.collection = library, tree, collection
        self._runner = runner or local_runner(tree.source, library, collection, max_mb)
        self._planner = Planner(tree)
        self.stored: dict[str, StoredFile] = {}
        self.outcomes: Counter[str] = Counter()
        self.removed: list[str] = []
        self.tally = Tally()
        self._refused: dict[File, Refusal] = {}
        self._unchanged: list[Move] = []
        self._moved_from: set[str | None] = set()

    async def load(self, only_below: bool = False) -> None:
        """Read what is stored, and then the tree, if it is new or lacks a file that another process added.

        `only_below` saves the memory for the photos of other roots, and so finds no move from one of them.
        """
        before, found, prefix = self.stored, [], id_prefix(self.tree.root) if only_below else ""
        with suppress(NotFound):
            for page_of in (self._library.exclusions, self._library.files):
                found += await all_files(page_of, self.collection, prefix)
        self.stored = {old.id: old for old in found}
        unknown = [old for old in found if old.id not in before and old.id not in self.tree.files]
        folders = {parent_of(unescape_path(old.file.path)) for old in unknown if not old.missing}
        await asyncio.to_thread(self.tree.refresh, folders if self.tree.layout else [self.tree.root])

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
                details, _ = await asyncio.to_thread(details_of_file, self.tree.source, file, data)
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
        def jobs() -> Iterator[Job]:
            for key in keys:
                file, old = self.tree.files[key], self.stored.get(key)
                # A photo that lost a part to a damaged database has no stamp, and must be added again.
                stored_hash = old.content_hash if old and old.file.stamp else None
                yield Job(key, file, self._planner.record(file, old), stored_hash, plan.twins.get(key))
                if should_stop():
                    return

        async def report(job: Job, outcome: Outcome) -> None:
            if isinstance(outcome, Refusal):
                self._refused[job.file] = outcome
            else:
                counted_as = await self._settle(job, outcome, plan)
                self.outcomes[counted_as] += 1
                self.tally.indexed += outcome is not None
            progress()

        if keys:
            await self._runner(jobs(), report)

    async def _settle(self, job: Job, outcome: AddedPhoto | Move | None, plan: Plan) -> str:
        """Note what a job has stored, and return the word that it is counted under."""
        old = self.stored.get(job.id)
        if outcome is None:
            # This changes nothing, and returns the exclusion.
            await self._change(FileChanges(missing=[job.id]))
            return "excluded"
        if isinstance(outcome, Move):
            self._unchanged.append(outcome)
            if len(self._unchanged) == MAX_CHANGES:
                self._unchanged, unchanged = [], self._unchanged
                await self._change(FileChanges(moves=unchanged))
            is_same = (
                job.record.details_stamp in ("", outcome.file.details_stamp) or job.id in plan.destinations
            )
            return "unchanged" if is_same else "updated"
        self.stored[job.id] = StoredFile(job.id, outcome.content_hash, outcome.file or job.record)
        if outcome.unchanged:
            return "unchanged"
        self._moved_from.add(source := outcome.file.moved_from if outcome.file else None)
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
                is_current = old.file.details_stamp.removesuffix(READ_AGAIN) == file.details_stamp
                tally.indexed += is_current and not old.excluded
        tally.total = len(self.tree.files) - tally.excluded - len(self._refused)
        return tally
