"""A Job is one file that a scan must read. Jobs and their outcomes can be sent to another process."""

import asyncio
import hashlib
import logging
import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from scenewise.domain.checks import check_id
from scenewise.domain.files import FileRecord, Move
from scenewise.domain.photos import AddedPhoto, Addition
from scenewise.errors import Conflict, InvalidRequest, ServiceError
from scenewise.library.folder.companions import details_of_file
from scenewise.library.folder.files import File
from scenewise.library.interface import Library, retrying
from scenewise.library.sources import Source

logger = logging.getLogger(__name__)
Done = TypeVar("Done")

_MIN_AT_ONCE = 8


class Job(NamedTuple):
    id: str
    file: File
    record: FileRecord
    stored_hash: str | None = None
    """A file with this content needs no model."""
    twin: str | None = None
    """The id of the raw file or the JPEG whose place this file takes."""

    def read(self, source: Source, max_mb: int) -> Addition | Move:
        """Read the file and its sidecars. A Move says that its content is as it is stored."""
        try:
            check_id(self.id)
        except InvalidRequest as error:
            raise InvalidRequest(f"{error} A file's id is its path: rename it.") from error
        file = self.file
        data = source.read(file.path, max_mb, file.stamp)
        details, details_stamp = details_of_file(source, file, data)
        record = replace(self.record, details_stamp=details_stamp)
        if self.stored_hash and self.stored_hash == hashlib.sha256(data).hexdigest():
            return Move(self.id, self.stored_hash, self.id, record, details)
        record = replace(record, moved_from=self.twin)
        return Addition(data, self.id, file=record, details=details, is_local=not os.path.islink(file.path))


class Refusal(NamedTuple):
    cause: str
    may_pass: bool = False


Outcome = AddedPhoto | Move | Refusal | None
"""None says that the file is kept out, because its photo was deleted."""
Report = Callable[[Job, Outcome], Awaitable[None]]
Runner = Callable[[Iterator[Job], Report], Awaitable[None]]
"""A runner does the jobs, and reports the outcome of each, in any order."""


def refusal_of(job: Job, error: Exception) -> Refusal:
    """One file must not stop the rest. An error that is not the file's fault is raised again."""
    if isinstance(error, OSError):
        return Refusal(error.strerror or str(error), may_pass=True)
    if isinstance(error, InvalidRequest):
        return Refusal(str(error))
    if isinstance(error, ServiceError):
        raise error
    logger.error("Indexing %s failed", job.file.path, exc_info=error)
    return Refusal(repr(error))


async def outcome_of(job: Job, work: Awaitable[Done]) -> Done | Refusal | None:
    try:
        return await work
    except Conflict:
        return None
    except Exception as error:
        return refusal_of(job, error)


async def run_each(
    jobs: Iterator[Job],
    run: Callable[[Job], Awaitable[Done]],
    report: Callable[[Job, Done | Refusal | None], Awaitable[None]],
    at_once: int,
) -> None:
    async def work() -> None:
        for job in jobs:
            await report(job, await outcome_of(job, run(job)))

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(max(_MIN_AT_ONCE, at_once)):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def local_runner(source: Source, library: Library, collection: str, max_mb: int) -> Runner:
    """Return a runner that reads the files in this process, as many at a time as keep the models busy."""

    async def index(job: Job) -> AddedPhoto | Move:
        found = await asyncio.to_thread(job.read, source, max_mb)
        return found if isinstance(found, Move) else await retrying(library.add, collection, found)

    async def run(jobs: Iterator[Job], report: Report) -> None:
        await run_each(jobs, index, report, await retrying(library.pictures_at_once))

    return run
