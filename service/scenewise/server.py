"""`scenewise serve`: refuse unsafe settings, listen at once, and load the models behind the open port."""

import asyncio
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing
from pathlib import Path

import platformdirs
import uvicorn
from fastapi import FastAPI

from scenewise.api.app import create_app
from scenewise.api.dependencies import Services
from scenewise.cache import create_cache
from scenewise.errors import StartupError
from scenewise.folder.client import Client
from scenewise.folder.indexer import Indexer
from scenewise.inference import Inference, engine_options
from scenewise.library import Library
from scenewise.settings import Settings
from scenewise.storage.database import Database
from scenewise.storage.store import Store
from scenewise_models.engine import Engine

logger = logging.getLogger(__name__)


def _data_dir(settings: Settings) -> Path:
    return settings.data_dir or platformdirs.user_data_path("scenewise")


def open_database(settings: Settings, *, exclusive: bool = True) -> Database:
    return Database(_data_dir(settings), settings.database_url, exclusive=exclusive)


def load_services(settings: Settings, store: Store) -> Services:
    cache = create_cache(settings)  # First, so that a wrong URL is refused before any download.
    inference = Inference(Engine(engine_options(settings)), cache, settings)
    return Services(inference, Library(inference, store))


def serve(settings: Settings, folder: Path | None, collection: str) -> None:
    """Runs until a signal, indexing any `folder` into `collection`. Raises if the models do not load."""
    with _listen(settings) as listener, closing(open_database(settings)) as database:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        store = Store(database)
        services: Future[Services] = Future()
        indexer = Indexer(Client.inside(settings, services), folder, collection, settings) if folder else None

        def load() -> None:
            try:
                loaded = load_services(settings, store)
                engine = loaded.inference.engine
                engine.use_all_cores_when_alone()
                services.set_result(loaded)
                logger.info("Ready at %s, on %s in %s", url, engine.device, engine.precision)
            except Exception as error:
                services.set_exception(error)
                server.should_exit = True

        async def watch() -> None:
            while not services.done():  # Awaiting it would let a shutdown cancel it under the loader.
                await asyncio.sleep(0.1)
            if indexer and not services.exception():
                await indexer.watch()

        @asynccontextmanager
        async def lifespan(_: FastAPI) -> AsyncIterator[None]:
            place = "the given database" if settings.database_url else _data_dir(settings)
            logger.info("Listening at %s, with collections in %s. Loading the models.", url, place)
            for task in (load, store.load_indexes):
                threading.Thread(target=task).start()
            watching = asyncio.create_task(watch())
            yield
            watching.cancel()
            # Every request is finished. After this, uvicorn ends the process by the signal it was sent.
            database.close()

        # An access log would hold every query. The long keep-alive lets clients close first.
        config = uvicorn.Config(
            create_app(settings, services, lifespan, indexer),
            log_config=None,
            access_log=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=30,
        )
        server = uvicorn.Server(config)
        # Ctrl-C then ends the process as SIGTERM does, with no wait for a download that is under way.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        server.run([listener])
        if services.done():
            services.result()


def _listen(settings: Settings) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM
        )[0]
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
