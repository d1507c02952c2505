"""A frozen PostgreSQL still acknowledges packets, so no TCP timeout notices it. This module does.

A statement that stays silent may only be slow, or be waiting for a lock. It is given up only if the server
does not answer a new connection either, within `connect_timeout`.
"""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import partial
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.errors import ConnectionTimeout

_SILENCE_SECONDS = 2


class Watchdog:
    def __init__(self) -> None:
        self._is_frozen, self._trying = False, threading.Lock()

    def watch(self, engine: sa.Engine) -> None:
        sa.event.listen(engine, "do_connect", self._connect)
        sa.event.listen(engine, "checkout", lambda connection, *_: connection.ping())

    def _connect(
        self, _dialect: object, _entry: object, arguments: list, options: dict
    ) -> psycopg.Connection:
        open_one = partial(self._open, arguments, options)
        connection = open_one()
        connection.open_another = open_one
        return connection

    def _open(self, arguments: list, options: dict) -> "_WatchedConnection":
        with ExitStack() as turn:
            if self._is_frozen:  # One caller waits for the server, and the others fail at once.
                if not self._trying.acquire(blocking=False):
                    raise ConnectionTimeout("connection timeout expired")
                turn.callback(self._trying.release)
            try:
                connection = _WatchedConnection.connect(*arguments, **options)
            except psycopg.OperationalError as error:
                self._is_frozen = isinstance(error, ConnectionTimeout)
                raise
            self._is_frozen = False
            return connection


class _WatchedConnection(psycopg.Connection):
    open_another: Callable[[], psycopg.Connection]
    _is_new, _is_pinging = True, False

    def ping(self) -> None:
        """Test a pooled connection before it is used. This is never slow, so a silence is not waited out."""
        if self._is_new:
            self._is_new = False
            return
        try:
            self._is_pinging = self.autocommit = True
            self.execute(";")
            self._is_pinging = self.autocommit = False
        except psycopg.Error as error:
            raise sa.exc.InvalidatePoolError from error

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange ten times a second, with no event if the socket is not ready."""
        heard, event = time.monotonic(), None
        try:
            while True:
                event = yield exchange.send(event)
                if not event and time.monotonic() - heard < _SILENCE_SECONDS:
                    continue
                if not event and (self._is_pinging or not self._server_answers()):
                    self.pgconn.finish()
                    raise psycopg.OperationalError("connection closed, because the server does not answer")
                heard = time.monotonic()
        except StopIteration as end:
            return end.value

    def _server_answers(self) -> bool:
        try:
            self.open_another().close()
        except psycopg.OperationalError as error:
            return not isinstance(error, ConnectionTimeout)  # "Too many clients" is an answer.
        return True
