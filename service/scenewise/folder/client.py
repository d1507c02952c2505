"""A small client of the HTTP API."""

import asyncio
import signal
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from scenewise.errors import InvalidRequest, NotFound, ServiceError, Unavailable
from scenewise.settings import Settings

if TYPE_CHECKING:
    from scenewise.api.dependencies import Services

_TRIES = 120
"""A second apart: enough for a restart."""
_ERRORS = {400: InvalidRequest, 404: NotFound, 413: InvalidRequest}


class Client:
    """Raises InvalidRequest where one input is at fault, and another ServiceError where work must stop."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http

    @classmethod
    def inside(cls, settings: Settings, services: "Future[Services]") -> "Client":
        from scenewise.api.app import create_app

        transport = httpx.ASGITransport(create_app(replace(settings, api_keys=()), services))
        return cls(httpx.AsyncClient(transport=transport, base_url="http://localhost"))

    async def call(self, method: str, *path: str, **options: Any) -> Any:
        for _ in range(_TRIES):
            try:
                reply = await self._http.request(method, quote("/".join(["/v1", *path])), **options)
            except httpx.TransportError as error:
                raise Unavailable(f"Cannot reach {self._http.base_url}: {error!r}. Check --url.") from error
            if reply.status_code not in (429, 503):
                break
            await asyncio.sleep(1)
        try:
            answer = reply.json()
            if reply.is_success:
                return answer
            message = answer["error"]["message"]
        except (ValueError, KeyError, TypeError):
            message = (
                f"{self._http.base_url} answered {reply.status_code}, but not as scenewise does. Check --url."
            )
            raise Unavailable(message) from None
        if reply.status_code == 401:
            message = "The API key is missing or wrong. Set SCENEWISE_API_KEY."
        raise _ERRORS.get(reply.status_code, ServiceError)(message)


@asynccontextmanager
async def connect(settings: Settings, url: str | None, key: str | None) -> AsyncIterator[Client]:
    """To the server at `url`; with none, to models and collections that this process opens."""
    if url:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            http = httpx.AsyncClient(base_url=url, headers=headers, timeout=300)
        except httpx.InvalidURL as error:
            raise InvalidRequest(f"{error}. Give --url as http://HOST:PORT.") from error
        async with http:
            yield Client(http)
        return

    # While the loading blocks it, asyncio would only note a Ctrl-C, and a download would go on.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from scenewise.server import load_services, open_database
    from scenewise.storage.store import Store

    with closing(open_database(settings, exclusive=False)) as database:
        services: Future[Services] = Future()
        services.set_result(load_services(settings, Store(database)))
        signal.signal(signal.SIGINT, interrupt)
        yield Client.inside(settings, services)
