"""Request bodies are bounded in size and in time, each one and all together."""

import asyncio
import re
import time
from dataclasses import dataclass
from itertools import islice

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scenewise.errors import Overloaded, Stalled, TooLarge
from scenewise.settings import MEGABYTE

_BODIES_AT_ONCE = 3
_ALWAYS_ADMITTED = 65536
"""A body of up to this many bytes, such as a query, is not refused because uploads fill the total."""
_MAX_WITHOUT_PICTURES = 8 * MEGABYTE
_MAX_JSON_VALUES = 50_000
"""Parsing and checking cost far more for each value than for each byte."""
_JSON_COPIES = 3
"""A picture in JSON is held as bytes, as text and decoded."""
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[]', re.DOTALL)
_SLOWEST_BYTES_A_SECOND = 1000


@dataclass(eq=False)
class _Body:
    """`patience` is in seconds. Waiting uses it up, and each byte that arrives restores a little."""

    limit: int
    declared: int
    copies: int
    patience: float
    received: int = 0
    is_whole: bool = False
    waiting: asyncio.Timeout | None = None


class BodyLimit:
    """FastAPI's own limit is not used, because it has no total and answers in plain text."""

    def __init__(self, app: ASGIApp, max_body_mb: int, client_timeout: float) -> None:
        self._app, self._timeout = app, client_timeout
        self._limit = max_body_mb * MEGABYTE
        self._bodies: set[_Body] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):  # No route reads their bodies.
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        is_json = "json" in headers.get("content-type", "").partition(";")[0].lower()
        # Only a POST carries pictures.
        limit = self._limit if scope["method"] == "POST" else min(self._limit, _MAX_WITHOUT_PICTURES)
        body = _Body(
            limit, int(headers.get("content-length", 0)), _JSON_COPIES if is_json else 1, self._timeout
        )

        async def receive_within_limits() -> Message:
            if body.is_whole:
                return await receive()
            return await (self._receive_json if is_json else self._receive)(body, receive)

        self._bodies.add(body)
        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._bodies.discard(body)

    async def _receive(self, body: _Body, receive: Receive) -> Message:
        self._check(body, max(body.declared, body.received))
        start = time.monotonic()
        try:
            async with asyncio.timeout(body.patience) as body.waiting:
                message = await receive()
        except TimeoutError:
            raise Stalled("The request's body stopped arriving. Send it again.") from None
        finally:
            body.waiting = None
        size = len(message.get("body", b""))
        earned = size / _SLOWEST_BYTES_A_SECOND - (time.monotonic() - start)
        body.patience = min(body.patience + earned, self._timeout)
        body.received, body.is_whole = body.received + size, not message.get("more_body")
        self._check(body, body.received)
        return message

    async def _receive_json(self, body: _Body, receive: Receive) -> Message:
        """Return the whole body as one message, once its values have been counted."""
        chunks = []
        while not body.is_whole:
            if (message := await self._receive(body, receive))["type"] != "http.request":
                return message
            chunks.append(message.get("body", b""))
        text = b"".join(chunks)
        if _has_too_many_values(text):
            raise TooLarge(f"The JSON body holds more than {_MAX_JSON_VALUES:,} values. Send fewer.")
        return {"type": "http.request", "body": text}

    def _check(self, body: _Body, size: int) -> None:
        if size > body.limit:
            remedy = "Send less, or raise SCENEWISE_MAX_BODY_MB" if body.limit == self._limit else "Send less"
            raise TooLarge(f"The request body is larger than {body.limit // MEGABYTE} MB. {remedy}.")
        while size > _ALWAYS_ADMITTED and self._held_beside(body) + size * body.copies > self._total():
            if not self._drop_a_stalled_body():
                raise Overloaded("Too many uploads are in progress. Try again in a moment.")

    def _total(self) -> int:
        return _BODIES_AT_ONCE * self._limit

    def _held_beside(self, body: _Body) -> int:
        return sum(other.received * other.copies for other in self._bodies if other is not body)

    def _drop_a_stalled_body(self) -> bool:
        """When room is short, a body that has used up a tenth of its patience gives way."""
        soon = asyncio.get_running_loop().time() + 0.9 * self._timeout
        for body in sorted(self._bodies, key=lambda body: -body.received):
            if body.waiting and not body.waiting.expired() and (body.waiting.when() or 0) < soon:
                body.waiting.reschedule(0)
                self._bodies.remove(body)
                return True
        return False


def _has_too_many_values(text: bytes) -> bool:
    """Commas and brackets are counted quickly. Only if they are many are those inside strings left out."""
    if text.count(b",") + text.count(b"[") <= _MAX_JSON_VALUES:
        return False
    # A value brings at most three tokens: its name, itself and a comma.
    tokens = [text[token.start()] for token in islice(_JSON_TOKEN.finditer(text), 3 * _MAX_JSON_VALUES)]
    return len(tokens) == 3 * _MAX_JSON_VALUES or len(tokens) - tokens.count(ord('"')) > _MAX_JSON_VALUES
