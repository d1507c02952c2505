"""`scenewise serve` refuses unsafe settings, listens at once, and then loads the models."""

import asyncio
import gc
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI

from scenewise.api.app import create_app
from scenewise.api.connections import HttpServer
from scenewise.api.dependencies import Services
from scenewise.errors import StartupError
from scenewise.library.folder.tree import Tree
from scenewise.library.folder.watcher import FolderWatcher
from scenewise.library.local import LocalLibrary
from scenewise.library.originals import Originals
from scenewise.logs import start_logging
from scenewise.settings import ServerSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.erasing import erase_hidden
from scenewise.storage.store import Store
from scenewise.web.pages import add_pages

logger = logging.getLogger(__name__)


def serve(settings: ServerSettings, folder: Tree | None, collection: str) -> None:
    """Serve until a signal comes, indexing any `folder`. If the models do not load, raise their error."""
    if "*" in settings.allowed_origins and not settings.api_keys:
        raise StartupError(
            "Allowing every origin with no key would open every photo to any site that you visit. "
            "Set SCENEWISE_API_KEYS, or name the sites in --allowed-origins."
        )
    start_logging(settings.log_format)
    with _listen(settings) as listener, closing(Database.of(settings, exclusive=True)) as database:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        store, services = Store(database, settings.search_url), Future[Services]()
        originals = Originals(collection, folder.root, settings.max_body_mb) if folder else None

        store.previews.check()

        def load() -> None:
            try:
                library = LocalLibrary(settings, store)
                engine = library.inference.engine
                engine.use_all_cores_when_alone()
                gc.freeze()  # Each search of the models' objects for garbage would stall the requests.
                watcher = FolderWatcher(library, folder, collection, settings.max_body_mb) if folder else None
                services.set_result(Services(library, watcher, originals))
                logger.info("Ready at %s, on %s in %s", url, engine.device, engine.precision)
            except Exception as error:
                services.set_exception(error)
                server.should_exit = True

        async def watch() -> None:
            while not services.done():  # If this awaited the future, a shutdown would cancel it mid-load.
                await asyncio.sleep(0.1)
            if not services.exception():
                backlog, watcher = services.result().library.backlog, services.result().folder
                await asyncio.gather(backlog.run(originals), *([watcher.run()] if watcher else []))

        @asynccontextmanager
        async def lifespan(_: FastAPI) -> AsyncIterator[None]:
            place = "the given database" if settings.database_url else settings.data_dir
            logger.info("Listening at %s, with collections in %s. Loading the models.", url, place)
            for task in (load, store.index.load):
                threading.Thread(target=task).start()
            threading.Thread(target=erase_hidden, args=[database], daemon=True).start()
            watching = asyncio.create_task(watch())
            yield
            watching.cancel()
            # Every request is finished. After this, uvicorn ends the process by the signal it was sent.
            store.index.close()
            database.close()

        app = create_app(settings, services, lifespan)
        add_pages(app)
        server = HttpServer(app, settings.client_timeout)
        # Ctrl-C then ends the process as SIGTERM does, with no wait for a download that is under way.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        server.run([listener])
        if services.done():
            services.result()


def _listen(settings: ServerSettings) -> socket.socket:
    try:
        addresses = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = addresses[0]
        if not (settings.api_keys or settings.allow_no_key or ipaddress.ip_address(address[0]).is_loopback):
            raise StartupError(
                f"Listening on {settings.host} with no key would open every photo to the network. "
                "Set SCENEWISE_API_KEYS, or pass --allow-no-key."
            )
        # asyncio turns Nagle's delay off only on sockets that name their protocol.
        return socket.socket(family, kind, protocol, socket.create_server(address, family=family).detach())
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Change --host or --port."
        ) from error
