"""A FolderWatcher keeps a served folder in step.

Notifications and a slow rescan both name folders that have changed, and one loop applies the changes. The
rescan finds what sends no notification: other machines' writes to a network drive, mounts and linked files.
"""

import asyncio
import logging
import os
import sys
import time
from contextlib import aclosing, suppress

from watchfiles import awatch

from scenewise.domain.files import escape_path
from scenewise.errors import ServiceError
from scenewise.library.folder.sync import FolderSync
from scenewise.library.folder.tree import Tree
from scenewise.library.local import LocalLibrary
from scenewise.library.sources import Absence

logger = logging.getLogger(__name__)

_MIN_PAUSE, _MAX_PAUSE = 2.0, 60.0
_PAUSE_PER_SECOND = 30
"""Work that is repeated rests this many times as long as it took, within the bounds above."""
_MIN_TURN = 1.0
"""Files are read for at least this many seconds before newer changes are planned."""
_EACH_FOLDER = sys.platform == "linux"
"""A recursive watch on Linux follows links and enters snapshots, and gives up at one unreadable folder."""


class FolderWatcher:
    def __init__(self, library: LocalLibrary, tree: Tree, collection: str, max_mb: int) -> None:
        self._library, self._tree, self.collection = library, tree, collection
        self.sync = FolderSync(library, tree, collection, max_mb)
        self.is_busy, self.is_notified = True, False
        self.error: str | None = None
        self._outdated = {tree.root}
        self._wake, self._watch_began = asyncio.Event(), asyncio.Event()
        self._version: tuple[int, ...] | None = None
        self._next_load = 0.0
        self._reported: dict[str, str] = {}

    async def run(self) -> None:
        """Run until cancelled. A failure is logged, shown in `error` and tried again."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._listen())
            tasks.create_task(self._rescan())
            pause = _MIN_PAUSE
            while True:
                try:
                    await self._take_turn()
                except Exception as error:
                    self._report(error)
                    self._outdated.add(self._tree.root)
                    self._version, self._next_load = None, 0
                    await asyncio.sleep(pause := min(2 * pause, _MAX_PAUSE))
                else:
                    self.error, pause = None, _MIN_PAUSE
                    await _wait(self._wake, _MIN_PAUSE)

    async def _take_turn(self) -> None:
        folders, self._outdated = self._outdated, set()
        self.is_busy |= await asyncio.to_thread(self._tree.refresh, folders)
        self.is_busy |= await self._load_if_changed()
        if not self.is_busy:
            return
        start = time.monotonic()
        plan = await self.sync.plan()
        planned, removing = time.monotonic(), (Absence.DELETED, Absence.LEFT_OUT)
        is_urgent = bool(plan.doomed(removing))
        deadline, stopped = planned + _pause_after(planned - start), []

        def should_stop() -> bool:
            now = time.monotonic()
            if now > deadline or (now > planned + _MIN_TURN and (self._outdated or is_urgent)):
                stopped.append(True)
            return bool(stopped)

        if plan.moves or plan.unread or is_urgent:  # Others could undo this and leave the version as it was.
            self._version = None
        await self.sync.apply(plan, removing, should_stop=should_stop)
        if stopped:
            self._wake.set()
        else:
            self.is_busy = False
            self._log_outcomes()

    async def _load_if_changed(self) -> bool:
        """Requests and other processes change the collection too, and may delete it."""
        start = time.monotonic()
        if (
            start < self._next_load
            or (version := await self._library.files_version(self.collection)) == self._version
        ):
            return False
        await self.sync.load()
        self._version, end = version, time.monotonic()
        self._next_load = end + min(_PAUSE_PER_SECOND * (end - start), _MAX_PAUSE)
        return True

    async def _listen(self) -> None:
        pause = _MIN_TURN
        while not self._tree.layout:
            await asyncio.sleep(0.1)
        while True:
            start = time.monotonic()
            try:
                await self._listen_to_layout()
            except* Exception as errors:
                error = errors.exceptions[0]
                if "Unable to decode path" in str(error):  # Any event whose name is not UTF-8 ends the watch.
                    pause = _MIN_TURN
                else:
                    if self.is_notified or pause == _MIN_TURN:
                        logger.warning("Notifications have stopped, and rescans stand in for them: %s", error)
                    pause = _MIN_PAUSE if self.is_notified else min(2 * pause, _MAX_PAUSE)
                    self.is_notified = False
                await asyncio.sleep(max(0, start + pause - time.monotonic()))

    async def _listen_to_layout(self) -> None:
        """Return when the folders to watch have changed."""
        tree, layout, is_new = self._tree, self._tree.layout, True
        batches = awatch(
            *(_EACH_FOLDER and self._watchable()) or [tree.root],
            recursive=not _EACH_FOLDER,
            watch_filter=None,
            force_polling=False,
            step=200,
            rust_timeout=400,
            yield_on_timeout=True,
        )
        async with aclosing(batches):
            async for changes in batches:
                if is_new:
                    self.is_notified, is_new = True, False
                    self._watch_began.set()
                paths = {path for _, path in changes}
                self._mark({*map(os.path.dirname, paths), *filter(tree.has_folder, paths)})
                if tree.layout != layout:
                    return

    def _watchable(self) -> list[str]:
        return [path for path in self._tree.folders(readable=True) if escape_path(path) == path]

    async def _rescan(self) -> None:
        """A new watch has missed what changed before it began, so its folders are rescanned at once."""
        pause = _MIN_PAUSE
        while True:
            # Opening a folder that cannot be watched, for its name, would end the new watch again.
            folders = self._watchable() if await _wait(self._watch_began, pause) else self._tree.folders()
            start = time.monotonic()
            try:
                self._mark(await asyncio.to_thread(self._tree.outdated, folders))
                if await self.sync.retry_unreadable():
                    self._version = None  # This makes the next turn plan again.
            except Exception as error:
                self._report(error)
            pause = _pause_after(time.monotonic() - start)

    def _mark(self, folders: set[str]) -> None:
        if folders:
            self._outdated |= folders
            self._wake.set()

    def _report(self, error: Exception) -> None:
        expected = isinstance(error, ServiceError)
        message = str(error) if expected else "Indexing failed. The server's log has the cause."
        if message != self.error:
            logger.error("Indexing stopped, and will be tried again: %s", error, exc_info=not expected)
        self.error = message

    def _log_outcomes(self) -> None:
        if outcomes := +self.sync.outcomes:
            summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
            logger.info("In %s: %s", self._tree.root, summary)
        self.sync.outcomes.clear()
        unreadable = self.sync.unreadable()
        for path, cause in sorted(unreadable.items() - self._reported.items()):
            logger.warning("Cannot index %s: %s", path, cause)
        self._reported = unreadable


def _pause_after(seconds: float) -> float:
    return min(max(_PAUSE_PER_SECOND * seconds, _MIN_PAUSE), _MAX_PAUSE)


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    """Clear the event, and return whether it was set in time."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    was_set = event.is_set()
    event.clear()
    return was_set
