"""The work of `scenewise index` with --ray or --parquet."""

import asyncio
import signal
from collections.abc import Awaitable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import click
from click.core import ParameterSource

from scenewise.bulk.cluster import connected
from scenewise.bulk.runners import in_process, on_ray
from scenewise.bulk.worker import Assignment
from scenewise.cli import connection, folders
from scenewise.cli.flags import flag_of
from scenewise.library.folder.sync import FolderSync
from scenewise.library.folder.tree import Tree
from scenewise.library.interface import Library
from scenewise.library.local import LocalLibrary
from scenewise.settings import ClientSettings, DatabaseSettings
from scenewise_models.engine import Engine
from scenewise_models.errors import needs_library


@dataclass(frozen=True)
class BulkJob:
    settings: ClientSettings
    tree: Tree
    ray: str | None
    parquet: Path | None
    collection: str
    prune: bool
    dry_run: bool
    no_wait: bool
    part: bool

    def run(self) -> None:
        self._check_flags()
        # The driver needs the models' ids, and perhaps a little background work, but no GPU.
        own = self.settings.model_copy(update={"device": "cpu", "precision": "auto"})
        with connected(self.ray) if self.ray and not self.dry_run else nullcontext():
            if self.parquet:
                connection.print_any_name()
                asyncio.run(_interruptible(self._to_parquet(self.parquet, Engine(own, towers=()))))
            else:
                connection.run(own, lambda library: _interruptible(self._to_collection(library)), towers=())

    def _check_flags(self) -> None:
        if not self.parquet and connection.uses_server(self.settings):
            raise click.UsageError("--ray writes to the database itself. Give --database-url, not --url")
        source_of = click.get_current_context().get_parameter_source
        for name in ("url", "collection", "no_wait", *DatabaseSettings.model_fields) if self.parquet else ():
            if source_of(name) is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"--parquet writes no collection, so give it without {flag_of(name)}")

    async def _to_collection(self, library: Library) -> None:
        assert isinstance(library, LocalLibrary)
        engine, max_mb = library.inference.engine, self.settings.max_body_mb
        assign = partial(Assignment, self.settings, engine, self.tree, self.collection, not self.no_wait)
        runner = on_ray(assign, library, self.collection)
        flags = self.prune, self.dry_run, self.no_wait, self.part
        await folders.index(library, self.tree, max_mb, self.collection, *flags, runner)

    async def _to_parquet(self, folder: Path, engine: Engine) -> None:
        with needs_library("--parquet", 'Run `pip install ".[ray]"`.'):
            from scenewise.bulk.parquet import ParquetFolder
        parts = ParquetFolder(folder, engine)
        assign = partial(Assignment, self.settings, engine, self.tree, None, reads_text=True)
        runner = (on_ray if self.ray else in_process)(assign, parts, self.collection)
        sync = FolderSync(cast(Library, parts), self.tree, self.collection, self.settings.max_body_mb, runner)
        with parts.opened(writing=not self.dry_run):
            await folders.scan(sync, self.prune, self.dry_run, self.part)


async def _interruptible(work: Awaitable[None]) -> None:
    """Waiting for Ray blocks the event loop, so asyncio could not act on a Ctrl-C."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    await work
