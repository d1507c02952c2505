"""A Backlog does every kind of slow work, on each collection in turn and a few photos at a time."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from scenewise.domain.photos import Photo
from scenewise.domain.work import Progress, Task
from scenewise.errors import BucketRefused, BucketUnavailable, InvalidRequest, NotFound, ServiceError
from scenewise.library.originals import Originals
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.work_queue import LEASE_SECONDS, WorkQueue, read_heads

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_IDLE_SECONDS = 30.0
"""An idle server asks this often whether another process has added photos."""
_BUSY_SECONDS = 1.0
"""It asks this often while the photos that remain are claimed by others."""
_STATUS_SECONDS = 2.0
_LOG_SECONDS = 60.0
_STEP_IN_ROUNDS = 2
"""Each claim is for this many times `at_once` photos, which spreads the cost of its two commits."""


@dataclass(frozen=True, eq=False)
class Work(Generic[Result]):
    name: str
    queue: Callable[[str], WorkQueue[Result]]
    """This opens the queue of the collection with that name."""
    run: Callable[[Photo, bytes], Awaitable[Result]]
    """This gets the photo's original or its preview, and raises InvalidRequest if it cannot decode that."""
    at_once: int


class Backlog:
    def __init__(
        self, database: Database, works: Sequence[Work], quiet: Callable[[], Awaitable[None]]
    ) -> None:
        """`quiet` returns when no request is using the models."""
        self._database, self._works, self._quiet = database, works, quiet
        self._queues: dict[tuple[Work, int, Originals | None], WorkQueue] = {}
        self._has_looked = False
        self._thread = ThreadPoolExecutor(1, "backlog")  # It alone uses the queues.
        self._woken = asyncio.Event()
        self._error: str | None = None
        self.originals: Originals | None = None

    def wake(self) -> None:
        self._woken.set()

    async def progress(self) -> list[Progress]:
        """List what is unfinished. If the database does not answer soon, the last counts are given."""
        seconds = _STATUS_SECONDS if self._has_looked else None  # No counts would say that all is done.
        with suppress(TimeoutError, ServiceError):
            await asyncio.wait_for(self._call(self._look, None), seconds)
        return [one for one in self._progress() if not one.is_done()]

    async def run(self, originals: Originals | None) -> None:
        """Work until cancelled. A failure is logged, shown in the progress and tried again."""
        next_logs: dict[tuple[str, str], float] = {}
        self.originals = originals
        while True:
            try:
                await self._quiet()
                self._woken.clear()
                await self._call(self._look, None)
                _log_progress(next_logs, self._progress())
                pause, self._error = await self._take_turn(), None
            except Exception as error:
                expected = isinstance(error, ServiceError)
                message = str(error) if expected else "The work failed. The server's log has the cause."
                if message != self._error:
                    logger.error("Background work will be tried again: %s", error, exc_info=not expected)
                pause, self._error = _IDLE_SECONDS, message
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), pause)

    async def finish(self, collection: str, originals: Originals | None) -> AsyncIterator[list[Progress]]:
        """Do all that can be done now on one collection, and yield the progress round each step."""
        self.originals = originals
        while True:
            await self._call(self._look, collection)
            yield (progress := self._progress())
            if not any(one.running for one in progress):
                return
            await asyncio.sleep(min(await self._take_turn(), _BUSY_SECONDS))

    def _look(self, only: str | None) -> None:
        """A queue is opened again for another folder, since what is pending may depend on that."""
        queues = {}
        for head in read_heads(self._database):
            for work in self._works if only in (None, head.collection.name) else ():
                place = work, head.collection.key, self.originals
                with suppress(NotFound):
                    queue = self._queues.get(place) or work.queue(head.collection.name)
                    queue.look(head)
                    queues[place] = queue
        self._queues, self._has_looked = queues, True

    def _progress(self) -> list[Progress]:
        listed = []
        for (work, *_), queue in self._queues.items():
            paused = None if queue.is_done else self._error or queue.paused
            running = not paused and bool(queue.remaining or queue.can_finish)
            counts = queue.done, queue.remaining, queue.failed
            listed.append(Progress(queue.collection, work.name, *counts, running, paused))
        return listed

    async def _take_turn(self) -> float:
        """Take a step in each queue, and return the seconds to wait before the next turn."""
        pause = _IDLE_SECONDS
        for (work, *_), queue in self._queues.items():
            with suppress(NotFound):  # The collection has been deleted.
                is_due = queue.remaining or queue.next_due <= time.time()
                if is_due and (tasks := await self._call(queue.claim, _STEP_IN_ROUNDS * work.at_once)):
                    await self._do(work, queue, tasks)
                    pause = 0
                elif queue.can_finish:
                    await self._take_steps(queue.finish())
                    pause = pause if queue.paused else 0
                elif is_due:
                    pause = min(pause, _BUSY_SECONDS)
        return pause

    async def _do(self, work: Work, queue: WorkQueue, tasks: list[Task]) -> None:
        in_flight, originals = asyncio.Semaphore(work.at_once), self.originals

        async def attempt(task: Task) -> Any:
            async with in_flight:
                await self._quiet()
                if originals and (
                    data := await asyncio.to_thread(originals.read, queue.collection, task.photo)
                ):
                    with suppress(InvalidRequest):
                        return await work.run(task.photo, data)
                preview = await asyncio.wrap_future(self._database.objects.start_loading(task.preview))
                return await work.run(task.photo, preview)

        outcomes = asyncio.gather(*map(attempt, tasks), return_exceptions=True)
        try:
            while not (await asyncio.wait([outcomes], timeout=LEASE_SECONDS / 3))[0]:
                await self._call(queue.extend, tasks)
        finally:
            outcomes.cancel()
        results = dict(zip((task.key for task in tasks), outcomes.result(), strict=True))
        for task in tasks:
            if isinstance(error := results[task.key], Exception):
                place = work.name, task.photo.id, queue.collection, error
                trace = None if isinstance(error, ServiceError) else error
                logger.warning("The work '%s' failed on '%s' in '%s': %s", *place, exc_info=trace)
        await self._call(queue.settle, results)
        for error in results.values():
            if isinstance(error, BucketRefused | BucketUnavailable):  # Every other photo would fail too.
                raise error

    async def _take_steps(self, steps: Iterator[None]) -> None:
        """Each step is followed by as long a rest, in which a writer that was waiting gets its turn."""
        start = time.monotonic()
        while await self._call(next, steps, False) is None:
            await asyncio.sleep(min(time.monotonic() - start, 0.2))
            start = time.monotonic()

    async def _call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self._thread.submit(function, *arguments))


def _log_progress(next_logs: dict[tuple[str, str], float], progress: list[Progress]) -> None:
    """Log each work as it begins, goes on and ends. `next_logs` holds the time of each one's next line."""
    listed = {(one.work, one.collection): one for one in progress if not one.is_done()}
    for place in next_logs.keys() - listed.keys():
        logger.info("The work '%s' is done in '%s'.", *place)
        del next_logs[place]
    now = time.monotonic()
    for place, one in listed.items():
        if (one.remaining or one.paused) and now >= next_logs.get(place, now):
            state = f"It is paused. {one.paused}" if one.paused else f"Photos left: {one.remaining:,}."
            logger.info("The work '%s' is under way in '%s'. %s", *place, state)
            next_logs[place] = now + _LOG_SECONDS
