"""A command gets its library here: the server that --url names, or models and collections in this process."""

import asyncio
import io
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, closing

import click

from scenewise.cli.flags import flag_of
from scenewise.library.interface import Library
from scenewise.settings import ClientSettings, DatabaseSettings


def run(settings: ClientSettings, work: Callable[[Library], Awaitable[None]]) -> None:
    async def run_connected() -> None:
        async with _connect(settings) as library:
            await work(library)

    if isinstance(sys.stdout, io.TextIOWrapper):  # This lets any file's name be printed, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    asyncio.run(run_connected())


@asynccontextmanager
async def _connect(settings: ClientSettings) -> AsyncIterator[Library]:
    """Each kind of library is imported only if it is used, because the local one takes a second to import."""
    flags = {name for name, value in click.get_current_context().params.items() if value is not None}
    # A flag wins over a variable, so a database that a flag names is used even if SCENEWISE_URL is set.
    if settings.url and ("url" in flags or flags.isdisjoint(DatabaseSettings.model_fields)):
        from scenewise.library.remote import RemoteLibrary

        for name in sorted(flags.intersection(ClientSettings.model_fields) - {"url", "max_body_mb"}):
            print(f"scenewise: {flag_of(name)} is ignored, because a server does the work.", file=sys.stderr)
        async with aclosing(RemoteLibrary(settings.url, settings.api_key)) as remote:
            yield remote
        return

    # Loading blocks the event loop, so asyncio could not act on a Ctrl-C, and a download would go on.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from scenewise.library.local import LocalLibrary
    from scenewise.storage.sql.database import Database
    from scenewise.storage.store import Store

    with closing(Database.of(settings)) as database:
        local = LocalLibrary(settings, Store(database))
        signal.signal(signal.SIGINT, handler)
        yield local
