"""A Worker reads files, runs the models on them and, if it can reach the database, stores the photos."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from scenewise.domain.files import Move
from scenewise.domain.photos import AddedPhoto, Addition, NewPhoto
from scenewise.errors import ServiceError, StartupError
from scenewise.library.analysis import analyse
from scenewise.library.background.text import read_text
from scenewise.library.describer import LocalDescriber
from scenewise.library.folder.files import File
from scenewise.library.folder.jobs import Job, Outcome, Refusal, run_each
from scenewise.library.folder.tree import Tree
from scenewise.library.interface import retrying
from scenewise.library.sources import Source, size_in
from scenewise.logs import start_logging
from scenewise.pipeline.files import hash_content
from scenewise.settings import ClientSettings
from scenewise_models.engine import Engine

_WITNESSES = 5


class Analysed(NamedTuple):
    addition: Addition
    """It no longer holds the file's bytes."""
    new: NewPhoto


Result = Outcome | Analysed


class Destination(Protocol):
    async def add_analysed(self, collection: str, addition: Addition, new: NewPhoto) -> AddedPhoto: ...


class Assignment:
    """What every worker of a run is told.

    It is no dataclass, because Ray Data records a dataclass's fields, and the settings hold passwords.
    """

    def __init__(
        self, settings: ClientSettings, engine: Engine, tree: Tree, collection: str | None, reads_text: bool
    ) -> None:
        """A `collection` of None stands for Parquet files."""
        self.source, self.collection, self.reads_text = tree.source, collection, reads_text
        self.version, self.model_ids = version("scenewise"), (engine.search_id, engine.caption_id)
        self.stores = collection is not None and (settings.database_url or "").startswith("postgres")
        """SQLite and Parquet files are written by the driver alone."""
        given = {name: getattr(settings, name) for name in settings.model_fields_set - {"url", "api_key"}}
        self.settings: dict[str, Any] = {
            name: value.absolute() if isinstance(value, Path) else value for name, value in given.items()
        }
        """What the driver was not given comes from each worker's own variables."""
        files = list(tree.files.values())
        spread = files[:: max(1, len(files) // _WITNESSES)][:_WITNESSES]
        self.witnesses = [file for file in spread if not _fault(tree.source, file, settings.max_body_mb)]
        """The driver can read these files, so a worker that can read none of them lacks the source."""

    def start(self) -> "Worker":
        start_logging("text")
        return Worker(self)


class Worker:
    KILLED = Refusal("Each worker that tried this file died, also when it had no other file.")

    def __init__(self, assignment: Assignment) -> None:
        self._assignment, self._settings = assignment, ClientSettings(**assignment.settings)
        if (own := version("scenewise")) != assignment.version:
            raise StartupError(f"It has scenewise {own}, and the driver has {assignment.version}.")
        self._check_source()
        self._library: Destination | None = None
        if assignment.stores:
            from scenewise.library.local import LocalLibrary
            from scenewise.storage.sql.database import Database
            from scenewise.storage.store import Store

            library = LocalLibrary(self._settings, Store(Database.of(self._settings)), ["picture"])
            self._library, self._inference = library, library.inference
        else:
            self._inference = LocalDescriber(self._settings, ["picture"]).inference
        engine, self._inference.background_gives_way = self._inference.engine, False
        if (own_ids := (engine.search_id, engine.caption_id)) != assignment.model_ids:
            raise StartupError(
                f"It has other weights or names than the driver: its model ids are {' and '.join(own_ids)}, "
                f"and the driver's are {' and '.join(assignment.model_ids)}."
            )
        self.at_once = self._inference.max_in_flight

    async def run_batch(self, jobs: Sequence[Job]) -> list[Result]:
        results: dict[str, Result] = {}

        async def note(job: Job, result: Result) -> None:
            results[job.id] = result

        await run_each(iter(jobs), self.run, note, self.at_once)
        if any(isinstance(result, Refusal) and result.may_pass for result in results.values()):
            self._check_source()  # A worker whose drive has gone would refuse all the files in no time.
        return [results[job.id] for job in jobs]

    async def run_again(self, job: Job) -> Result:
        """The worker that died may have stored the photo, which is no less new for that."""
        (result,) = await self.run_batch([job])
        return replace(result, unchanged=False) if isinstance(result, AddedPhoto) else result

    async def run(self, job: Job) -> AddedPhoto | Analysed | Move:
        found = await asyncio.to_thread(job.read, self._assignment.source, self._settings.max_body_mb)
        if isinstance(found, Move):
            return found
        new = await retrying(analyse, self._inference, found, await hash_content(found.image))
        engine, collection = self._inference.engine, self._assignment.collection
        if self._assignment.reads_text and new.photo.text_state == "queued" and engine.reader.is_installed:
            # A collection keeps the photo, and its background work tries again and reports the failure.
            with suppress(*[Exception] if collection else []):
                photo = new.photo.with_reading(*await read_text(self._inference, new.photo, found.image))
                new = replace(new, photo=photo.quoting() if engine.quotes else photo, unread_file=None)
        if self._library and collection:
            return await retrying(self._library.add_analysed, collection, found, new)
        return Analysed(replace(found, image=b""), new if collection else replace(new, preview=b""))

    def _check_source(self) -> None:
        source, fault = self._assignment.source, None
        for file in self._assignment.witnesses:
            if not (fault := _fault(source, file, self._settings.max_body_mb)):
                return
        if fault:
            raise StartupError(
                f"It cannot see {source.root} as the driver does. {fault} "
                "Every node needs the folder at the same path, or its own AWS_* variables for a bucket."
            )


def _fault(source: Source, file: File, max_mb: int) -> str | None:
    try:
        is_same = str(len(source.read(file.path, max_mb, file.stamp))) == size_in(file.stamp)
    except (OSError, ServiceError) as error:
        return f"{file.path}: {str(getattr(error, 'strerror', None) or error).removesuffix('.')}."
    return None if is_same else f"{file.path} has another size."
