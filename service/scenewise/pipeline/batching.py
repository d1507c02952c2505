"""A Batcher is a bounded queue in front of a function that works on batches."""

import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Generic, TypeVar

from scenewise.errors import Overloaded

Item = TypeVar("Item")
Result = TypeVar("Result")


class Priority(IntEnum):
    INTERACTIVE = 0
    BULK = 1


@dataclass
class QueueCounts:
    waiting: int = 0
    inputs: int = 0
    batches: int = 0
    largest_batch: int = 0


@dataclass(eq=False)
class Batcher(Generic[Item, Result]):
    """A free worker runs its share of what waits, so a lone item never waits and batches form under load.

    Each priority has its own queue and bound, and a batch holds one priority: bulk work can neither crowd
    out an interactive item nor slow its batch. `niceness` lowers the workers' CPU priority.
    """

    run: Callable[[Sequence[Item]], Sequence[Result]]
    name: str
    workers: int
    batch_size: int
    queue_size: int
    niceness: int = 0

    def __post_init__(self) -> None:
        self._queues: list[deque[tuple[Item, Future[Result]]]] = [deque() for _ in Priority]
        self._changed = threading.Condition()
        self._counts = QueueCounts()
        self._running, self._last_run = 0, 0.0
        for _ in range(self.workers):
            threading.Thread(target=self._work, name=self.name, daemon=True).start()

    def submit(self, item: Item, priority: Priority) -> Future[Result]:
        """An item whose future is cancelled while it waits is never run."""
        future: Future[Result] = Future()
        with self._changed:
            self.check_room(priority)
            self._queues[priority].append((item, future))
            self._changed.notify()
        return future

    def check_room(self, priority: Priority, reserved: int = 0) -> None:
        if len(self._queues[priority]) + reserved >= self.queue_size:
            raise Overloaded(f"The queue for {self.name} is full. Try again in a moment.")

    def counts(self) -> QueueCounts:
        with self._changed:
            return replace(self._counts, waiting=sum(map(len, self._queues)))

    def idle_seconds(self) -> float:
        """Return how long ago the last batch ended, or 0 if any item is waiting or running."""
        with self._changed:
            return 0 if self._running or any(self._queues) else time.monotonic() - self._last_run

    def _work(self) -> None:
        if sys.platform == "linux":  # Elsewhere this would apply to the whole process.
            with suppress(OSError):
                os.nice(self.niceness)
        while True:
            self._run_batch(self._take())
            with self._changed:
                self._running, self._last_run = self._running - 1, time.monotonic()

    def _take(self) -> list[tuple[Item, Future[Result]]]:
        batch: list[tuple[Item, Future[Result]]] = []
        with self._changed:
            self._changed.wait_for(lambda: any(self._queues))
            queue = next(filter(None, self._queues))
            self._running += 1
            size = min(self.batch_size, math.ceil(len(queue) / self.workers))
            while queue and len(batch) < size:
                item, future = queue.popleft()
                if future.set_running_or_notify_cancel():
                    batch.append((item, future))
            self._counts.inputs += len(batch)
            self._counts.batches += bool(batch)
            self._counts.largest_batch = max(self._counts.largest_batch, len(batch))
        return batch

    def _run_batch(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        if not batch:
            return
        try:
            outcomes = list(zip(batch, self.run([item for item, _ in batch]), strict=True))
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:  # Each item is run alone, so that only the one at fault fails.
                for entry in batch:
                    self._run_batch([entry])
            return
        for (_, future), result in outcomes:
            future.set_result(result)
