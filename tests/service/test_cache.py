import asyncio
import signal
import time
from contextlib import closing, suppress

import pytest

from scenewise.errors import StartupError
from scenewise.pipeline.cache import MemoryCache, RedisCache


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def cache(redis_server, run):
    cache = RedisCache(redis_server.url, pause=0.3)
    run(cache.put("key", b"value"))
    yield cache


def test_the_memory_cache_drops_what_was_used_least_recently(run):
    cache = MemoryCache(10)
    run(cache.put("a", b"aaaa"))
    run(cache.put("b", b"bbbb"))
    run(cache.get("a"))
    run(cache.put("c", b"cccc"))
    run(cache.put("too large", bytes(11)))
    assert [run(cache.get(key)) for key in ("a", "b", "c", "too large")] == [b"aaaa", None, b"cccc", None]


def test_redis_keeps_a_value_for_a_limited_time(cache, redis_server, run):
    assert run(cache.get("key")) == b"value"
    assert 0 < redis_server.client.ttl("key") <= 7 * 24 * 3600


def test_garbage_in_redis_is_a_miss(cache, redis_server, run):
    sealed = redis_server.client.get("key")
    redis_server.client.mset({"copied": sealed, "key": sealed[:-1], "noise": b"noise"})
    redis_server.client.lpush("list", b"value")
    for key in ("copied", "key", "noise", "list"):
        assert run(cache.get(key)) is None
        run(cache.put(key, b"mended"))
        assert run(cache.get(key)) == b"mended"


def test_a_hung_redis_costs_one_short_wait_and_its_late_reply_answers_nothing_else(cache, redis_server, run):
    run(cache.put("other", b"other value"))
    redis_server.process.send_signal(signal.SIGSTOP)
    started = time.monotonic()
    assert [run(cache.get("key")) for _ in range(20)] == [None] * 20
    assert time.monotonic() - started < 1
    redis_server.process.send_signal(signal.SIGCONT)
    run(asyncio.sleep(0.45))
    assert run(cache.get("other")) == b"other value"


def test_the_cache_recovers_when_a_dead_redis_returns(cache, redis_server, run):
    redis_server.stop()
    run(cache.put("key", b"lost"))
    assert run(cache.get("key")) is None
    redis_server.start()
    run(asyncio.sleep(0.45))
    run(cache.put("key", b"new"))
    assert run(cache.get("key")) == b"new"


def test_a_url_that_is_not_for_redis_is_refused_at_the_start():
    with pytest.raises(StartupError, match="SCENEWISE_REDIS_URL"):
        RedisCache("localhost")


def test_a_restart_of_redis_between_two_calls_costs_no_miss(cache, redis_server, run):
    redis_server.stop()
    redis_server.start()
    run(asyncio.sleep(0.05))
    run(cache.put("key", b"new"))
    assert run(cache.get("key")) == b"new"


def test_a_redis_that_takes_longer_to_connect_than_a_call_may_take_is_used(redis_server, run):
    """A relay holds the first reply back, as the round trips of TCP, TLS and a login to a far server do."""

    async def relay(reader, writer, delay):
        await asyncio.sleep(delay)
        while data := await reader.read(65536):
            writer.write(data)

    async def accept(client_reader, client_writer):
        reader, writer = await asyncio.open_unix_connection(redis_server.url.removeprefix("unix://"))
        with closing(writer), closing(client_writer), suppress(asyncio.CancelledError):
            await asyncio.gather(relay(client_reader, writer, 0), relay(reader, client_writer, 0.3))

    far = run(asyncio.start_server(accept, "127.0.0.1", 0))
    cache = RedisCache(f"redis://127.0.0.1:{far.sockets[0].getsockname()[1]}", pause=60)
    run(cache.put("key", b"value"))
    assert redis_server.client.keys() == []  # The caller did not wait for the connection.
    run(asyncio.sleep(1))
    assert run(cache.get("key")) == b"value"
    far.close()
