"""A command gets its library here: the server that --url names, or models and collections in this process.

Each kind of library is imported only if it is used, because the local one takes a second to import.
"""

import asyncio
import io
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, aclosing, closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from scenewise.cli.flags import flag_of
from scenewise.cli.loading import loading
from scenewise.errors import NotFound
from scenewise.library.interface import Describer, Library, Records
from scenewise.settings import ClientSettings, DatabaseSettings
from scenewise_models.options import Tower

if TYPE_CHECKING:
    from scenewise.storage.store import Store


def run(
    settings: ClientSettings,
    work: Callable[[Library], Awaitable[None]],
    towers: Sequence[Tower] = ("picture",),
    *,
    searches_once: bool = False,
) -> None:
    """`towers` are those that the work mostly needs. Another opens if it is used."""

    def open_local(resources: ExitStack) -> Library:
        store = open_store(settings, resources, searches_once=searches_once)
        from scenewise.library.local import LocalLibrary

        return LocalLibrary(settings, store, towers)

    asyncio.run(_run_connected(settings, open_local, work))


def run_without_collections(settings: ClientSettings, work: Callable[[Describer], Awaitable[None]]) -> None:
    """Nothing is stored, so the user's database is not opened."""

    def open_local(_: ExitStack) -> Describer:
        from scenewise.library.describer import LocalDescriber

        return LocalDescriber(settings, ["picture"])

    asyncio.run(_run_connected(settings, open_local, work))


def run_without_models(settings: ClientSettings, work: Callable[[Records], Awaitable[None]]) -> None:
    def open_local(resources: ExitStack) -> Records:
        from scenewise.library.records import LocalRecords

        return LocalRecords(open_store(settings, resources))

    asyncio.run(_run_connected(settings, open_local, work))


def uses_server(settings: ClientSettings) -> bool:
    """A flag wins over a variable, so a database that a flag names is used even if SCENEWISE_URL is set."""
    flags = _given_flags()
    return bool(settings.url) and ("url" in flags or flags.isdisjoint(DatabaseSettings.model_fields))


def print_any_name() -> None:
    """Let any file's name be printed, in any locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


async def _run_connected(
    settings: ClientSettings,
    open_local: Callable[[ExitStack], object],
    work: Callable[[Any], Awaitable[None]],
) -> None:
    print_any_name()
    if settings.url and uses_server(settings):
        from scenewise.library.remote import RemoteLibrary

        for name in sorted(_given_flags().intersection(ClientSettings.model_fields) - {"url", "max_body_mb"}):
            print(f"scenewise: {flag_of(name)} is ignored, because a server does the work.", file=sys.stderr)
        async with aclosing(RemoteLibrary(settings.url, settings.api_key)) as remote:
            return await work(remote)

    # Loading blocks the event loop, so asyncio could not act on a Ctrl-C, and a download would go on.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    with ExitStack() as resources:
        with loading():
            local = open_local(resources)
        signal.signal(signal.SIGINT, handler)
        await work(local)


def _given_flags() -> set[str]:
    return {name for name, value in click.get_current_context().params.items() if value is not None}


def open_store(settings: DatabaseSettings, resources: ExitStack, *, searches_once: bool = False) -> "Store":
    from scenewise.storage.sql.database import Database
    from scenewise.storage.store import Store

    database = resources.enter_context(closing(Database.of(settings)))
    store = Store(database, settings.search_url, searches_once=searches_once)
    resources.callback(store.index.close)
    return store


@contextmanager
def expecting(collection: str) -> Iterator[None]:
    """If the collection is not there, say how the command line makes one."""
    try:
        yield
    except NotFound as error:
        raise NotFound(f"There is no collection '{collection}'. Run: scenewise index FOLDER") from error
