"""The processes that Ray starts. A batch of jobs comes to them pickled, and its results leave so.

This module is sent to the nodes by value and imports nothing of scenewise, so that a node which lacks
scenewise can still say so.
"""

import asyncio
import pickle
import socket
import traceback
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import ray

_TRIES = 2
"""A file is given up once this many workers have died with it alone, since one may die of other causes."""


class Ledger:
    """It counts the tries that began and never ended, which is how a new worker learns of a dead one's."""

    def __init__(self) -> None:
        self._open: Counter[Hashable] = Counter()

    def begin(self, work: Hashable) -> int:
        self._open[work] += 1
        return self._open[work] - 1

    def end(self, work: Hashable) -> None:
        self._open.pop(work, None)


class Indexer:
    """Ray restarts a dead one, and gives it the same batch again, however often."""

    def __init__(self, assignment: Any, ledger: Any) -> None:
        """An error is kept for the reply, because Ray would bury it in a report of a dead actor."""
        self._ledger, self._loop, self._error = ledger, asyncio.new_event_loop(), ""
        try:
            with self._noted(ray.get_runtime_context().get_actor_id()) as deaths:
                if deaths > _TRIES:
                    self._error = f"It died {deaths} times as it loaded the models. It may lack memory."
                else:
                    self._worker = pickle.loads(ray.get(assignment)).start()
        except Exception as error:
            self._error = _explained(error)

    def __call__(self, block: pa.Table) -> pa.Table:
        (batch,), results = block.to_pylist(), b""
        if not self._error:
            try:
                results = pickle.dumps(self._run(batch["first"], pickle.loads(batch["jobs"])))
            except Exception as error:
                self._error = _explained(error)
        problem = self._error and f"A worker on {socket.gethostname()} cannot go on. {self._error}"
        return pa.table({"first": [batch["first"]], "results": [results], "error": [problem]})

    def _run(self, first: int, jobs: list) -> list:
        with self._noted(first) as deaths:
            if not deaths:
                return self._loop.run_until_complete(self._worker.run_batch(jobs))
            return [self._run_alone(job) for job in jobs]

    def _run_alone(self, job: Any) -> Any:
        if ray.get(self._ledger.begin.remote(job.id)) >= _TRIES:
            return self._worker.KILLED
        result = self._loop.run_until_complete(self._worker.run_again(job))
        ray.get(self._ledger.end.remote(job.id))
        return result

    @contextmanager
    def _noted(self, work: Hashable) -> Iterator[int]:
        """Yield how many workers have died in this work."""
        yield ray.get(self._ledger.begin.remote(work))
        self._ledger.end.remote(work)


def _explained(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"It lacks scenewise or one of its libraries ({error}). Install the same on every node."
    if type(error).__module__.startswith("scenewise"):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"
