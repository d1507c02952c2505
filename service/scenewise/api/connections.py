"""uvicorn would wait for a request's head for ever, and accept connections until no file can be opened."""

import asyncio
import socket
import sys
import time
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_CONNECTIONS = 4096
_MAX_HEAD_BYTES = 512 * 1024
_SPARE_FILES = 256
"""These are kept for the database, for pictures, and for connections that are being accepted or closed."""
_ACCEPTED_AT_ONCE, _BACKLOG = 16, 2048


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, client_timeout: float) -> None:
        protocol: Any = partial(_Connection, timeout=client_timeout, most=_most_connections())
        config = uvicorn.Config(
            app,
            http=protocol,
            ws="none",
            log_config=None,
            access_log=False,  # It would hold every query.
            backlog=_ACCEPTED_AT_ONCE,
            timeout_keep_alive=75,  # This is long, so that clients close first.
            timeout_graceful_shutdown=30,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or []:  # asyncio has one number for its batch and for the kernel's queue.
            listener.listen(_BACKLOG)


def _most_connections() -> int:
    """Raise the limit on open files as far as is needed and allowed, and return the room that it leaves."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * _MAX_CONNECTIONS  # A connection that downloads an original holds its file too.
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return min(_MAX_CONNECTIONS, max(files - _SPARE_FILES, files // 2))


class _Connection(HttpToolsProtocol):
    """A request's head must arrive within `timeout` seconds. `BodyLimit` times its body."""

    def __init__(self, *, timeout: float, most: int, **options: Any) -> None:
        super().__init__(**options)
        self._timeout, self._most = timeout, most
        self._timer: asyncio.TimerHandle | None = None
        self._head_bytes = 0
        self.last_heard = time.monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()
        if len(self.connections) > self._most:  # If all the others are being served, this one is dropped.
            others: set[Any] = self.connections
            min((one for one in others if one.waits_for_client()), key=lambda one: one.last_heard).drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self.last_heard = time.monotonic()
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's URL and headers are too long.")
        elif self._is_between_requests():
            self._start_timer()

    def on_headers_complete(self) -> None:
        self._on_progress()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._on_progress()  # The rest of a refused body is read and thrown away, so that the reply arrives.
        super().on_body(body)

    def waits_for_client(self) -> bool:
        return self._is_between_requests() or self.cycle.more_body or self.flow.write_paused

    def drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()

    def _is_between_requests(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _on_progress(self) -> None:
        self._head_bytes = 0
        self._stop_timer()

    def _start_timer(self) -> None:
        self._timer = self._timer or self.loop.call_later(self._timeout, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
