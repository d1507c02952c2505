"""A command gets its library here: the server that --url names, or models and collections in this process.

Each kind of library is imported only if it is used, because the local one takes a second to import.
"""

import asyncio
import io
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scenewise.cli.flags import flag_of
from scenewise.errors import NotFound
from scenewise.library.interface import Library, Records
from scenewise.settings import ClientSettings, DatabaseSettings

if TYPE_CHECKING:
    from scenewise.storage.store import Store


def run(settings: ClientSettings, work: Callable[[Library], Awaitable[None]]) -> None:
    def open_local(store: "Store") -> Library:
        from scenewise.library.local import LocalLibrary

        return LocalLibrary(settings, store)

    asyncio.run(_run_connected(settings, open_local, work))


def run_without_collections(settings: ClientSettings, work: Callable[[Library], Awaitable[None]]) -> None:
    """Nothing is stored, so the user's database is not opened."""
    with tempfile.TemporaryDirectory() as empty:
        run(settings.model_copy(update={"data_dir": Path(empty), "database_url": None}), work)


def run_without_models(settings: ClientSettings, work: Callable[[Records], Awaitable[None]]) -> None:
    def open_local(store: "Store") -> Records:
        from scenewise.library.records import LocalRecords

        return LocalRecords(store)

    asyncio.run(_run_connected(settings, open_local, work))


def print_any_name() -> None:
    """Let any file's name be printed, in any locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


async def _run_connected(
    settings: ClientSettings, open_local: Callable[["Store"], Records], work: Callable[[Any], Awaitable[None]]
) -> None:
    print_any_name()
    flags = {name for name, value in click.get_current_context().params.items() if value is not None}
    # A flag wins over a variable, so a database that a flag names is used even if SCENEWISE_URL is set.
    if settings.url and ("url" in flags or flags.isdisjoint(DatabaseSettings.model_fields)):
        from scenewise.library.remote import RemoteLibrary

        for name in sorted(flags.intersection(ClientSettings.model_fields) - {"url", "max_body_mb"}):
            print(f"scenewise: {flag_of(name)} is ignored, because a server does the work.", file=sys.stderr)
        async with aclosing(RemoteLibrary(settings.url, settings.api_key)) as remote:
            return await work(remote)

    # Loading blocks the event loop, so asyncio could not act on a Ctrl-C, and a download would go on.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from scenewise.storage.sql.database import Database
    from scenewise.storage.store import Store

    with closing(Database.of(settings)) as database:
        local = open_local(Store(database))
        signal.signal(signal.SIGINT, handler)
        await work(local)


@contextmanager
def expecting(collection: str) -> Iterator[None]:
    """If the collection is not there, say how the command line makes one."""
    try:
        yield
    except NotFound as error:
        raise NotFound(f"There is no collection '{collection}'. Run: scenewise index FOLDER") from error
