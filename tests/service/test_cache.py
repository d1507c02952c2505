import asyncio
import signal
import time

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
    time.sleep(0.35)
    assert run(cache.get("other")) == b"other value"


def test_the_cache_recovers_when_a_dead_redis_returns(cache, redis_server, run):
    redis_server.stop()
    run(cache.put("key", b"lost"))
    assert run(cache.get("key")) is None
    redis_server.start()
    time.sleep(0.35)
    run(cache.put("key", b"new"))
    assert run(cache.get("key")) == b"new"


def test_a_url_that_is_not_for_redis_is_refused_at_the_start():
    with pytest.raises(StartupError, match="SCENEWISE_REDIS_URL"):
        RedisCache("localhost")
