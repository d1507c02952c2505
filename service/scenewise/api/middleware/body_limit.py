"""The memory that request bodies take is bounded, for each one and for all together."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scenewise.errors import Overloaded, TooLarge
from scenewise.settings import MEGABYTE

_BODIES_AT_ONCE = 4
_ALWAYS_ADMITTED = 65536
"""A body of up to this many bytes, such as a query, is not refused because uploads fill the total."""


class BodyLimit:
    """FastAPI's own limit is not used, because it has no total and answers in plain text."""

    def __init__(self, app: ASGIApp, max_body_mb: int) -> None:
        self._app = app
        self._limit = max_body_mb * MEGABYTE
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared = int(Headers(scope=scope).get("content-length", 0))
        received = 0

        async def receive_within_limits() -> Message:
            nonlocal received
            self._check(declared, declared - received)
            message = await receive()
            size = len(message.get("body", b""))
            received += size
            self._held += size
            self._check(received, 0)
            return message

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._held -= received

    def _check(self, size: int, still_to_come: int) -> None:
        if size > self._limit:
            raise TooLarge(
                f"The request body is larger than {self._limit // MEGABYTE} MB. "
                "Send less, or raise SCENEWISE_MAX_BODY_MB."
            )
        if size > _ALWAYS_ADMITTED and self._held + still_to_come > _BODIES_AT_ONCE * self._limit:
            raise Overloaded("Too many uploads are in progress. Try again in a moment.")
