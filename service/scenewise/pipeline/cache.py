"""A cache holds bytes by key, in this process or in Redis. It may drop a value, but never changes one."""

import asyncio
import hashlib
import logging
import time
from typing import Any, Protocol

from cachetools import LRUCache

from scenewise.errors import StartupError
from scenewise.settings import MEGABYTE, PipelineSettings

logger = logging.getLogger(__name__)


class Cache(Protocol):
    async def get(self, key: str) -> bytes | None: ...

    async def put(self, key: str, value: bytes) -> None: ...


def create_cache(settings: PipelineSettings) -> Cache:
    return RedisCache(settings.redis_url) if settings.redis_url else MemoryCache(settings.cache_mb * MEGABYTE)


class MemoryCache:
    def __init__(self, capacity: int) -> None:
        self._values: LRUCache[str, bytes] = LRUCache(capacity, getsizeof=len)

    async def get(self, key: str) -> bytes | None:
        return self._values.get(key)

    async def put(self, key: str, value: bytes) -> None:
        if len(value) <= self._values.maxsize:
            self._values[key] = value


class RedisCache:
    """A slow or failed call is a miss, and Redis is then left alone for `pause` seconds.

    Connecting takes several round trips, so it has a longer limit. It goes on after its caller has given up,
    and calls are misses until it ends.

    Each value carries a digest of its key and itself, so garbage, or another key's value, is a miss too.
    """

    TIMEOUT = 0.1
    LIFETIME = 7 * 24 * 3600

    def __init__(self, url: str, pause: float = 3.0, connect_timeout: float = 5.0) -> None:
        # Most servers have no Redis, and importing it at the top would slow every start.
        from redis.asyncio import ConnectionPool

        try:
            self._pool = ConnectionPool.from_url(url)
        except ValueError as error:
            raise StartupError(f"SCENEWISE_REDIS_URL is not usable: {error}") from error
        self._pause, self._connect_timeout = pause, connect_timeout
        self._overdue: set[asyncio.Task] = set()
        self._paused_until = 0.0

    async def get(self, key: str) -> bytes | None:
        # MGET gives nil for a key of another type, where GET fails.
        reply = await self._call("MGET", key)
        if not reply or not isinstance(stored := reply[0], bytes):
            return None
        digest, value = stored[:32], stored[32:]
        return value if digest == _digest(key, value) else None

    async def put(self, key: str, value: bytes) -> None:
        await self._call("SET", key, _digest(key, value) + value, "EX", self.LIFETIME)

    async def _call(self, *command: object) -> Any:
        if self._overdue or time.monotonic() < self._paused_until:
            return None
        call = asyncio.create_task(self._run(command))
        await asyncio.wait([call], timeout=self.TIMEOUT)
        if call.done():
            return call.result()
        self._overdue.add(call)
        call.add_done_callback(self._overdue.discard)
        return None

    async def _run(self, command: tuple) -> Any:
        try:
            async with asyncio.timeout(self._connect_timeout):
                connection = await self._pool.get_connection()  # It replaces one that Redis has closed.
            try:
                async with asyncio.timeout(self.TIMEOUT):  # The connection closes itself if this expires.
                    await connection.send_command(*command)
                    return await connection.read_response()
            finally:
                await self._pool.release(connection)
        except Exception as error:
            if time.monotonic() >= self._paused_until:
                logger.warning("Redis failed (%r); working without it for %g s", error, self._pause)
            self._paused_until = time.monotonic() + self._pause
            return None


def _digest(key: str, value: bytes) -> bytes:
    return hashlib.sha256(key.encode() + b"\0" + value).digest()
