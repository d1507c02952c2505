"""The runners through which a FolderSync has its files read by Workers."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout

from scenewise.bulk.cluster import spread
from scenewise.bulk.worker import Analysed, Assignment, Destination, Result, Worker
from scenewise.library.folder.jobs import Job, Outcome, Report, Runner, outcome_of, run_each
from scenewise.library.interface import retrying


def on_ray(assign: Callable[[], Assignment], destination: Destination, collection: str) -> Runner:
    """Ray Data works in threads of its own, so the workers go on while a batch is stored."""

    async def run(jobs: Iterator[Job], report: Report) -> None:
        with redirect_stdout(sys.stderr):  # Ray prints its notices of dead workers.
            for batch in spread(jobs, assign()):
                outcomes = await asyncio.gather(*(_stored(*one, destination, collection) for one in batch))
                for (job, _), outcome in zip(batch, outcomes, strict=True):
                    await report(job, outcome)

    return run


def in_process(assign: Callable[[], Assignment], destination: Destination, collection: str) -> Runner:
    async def run(jobs: Iterator[Job], report: Report) -> None:
        async def store(job: Job, result: Result) -> None:
            await report(job, await _stored(job, result, destination, collection))

        worker = Worker(assign())
        await run_each(jobs, worker.run, store, worker.at_once)

    return run


async def _stored(job: Job, result: Result, destination: Destination, collection: str) -> Outcome:
    if not isinstance(result, Analysed):
        return result
    return await outcome_of(job, retrying(destination.add_analysed, collection, *result))
