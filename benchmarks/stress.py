"""These rows put the server under stress. They have no peer."""

import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from statistics import linear_regression, mean, median

from benchmarks.backing import running_redis
from benchmarks.bench import Bench
from benchmarks.servers import MOST_CLIENTS, Refused, Scenewise
from benchmarks.table import Line
from benchmarks.timing import latencies, rate

OVERLOAD, OVERLOAD_SECONDS, SETTLING_SECONDS = 10, 20, 3
SOAK, SOAK_PARTS, BURST_CLIENTS = 10_000, 5, 48


def overload(bench: Bench) -> Iterator[Line]:
    """Adds arrive at a fixed rate, whether or not earlier ones have been answered.

    Throughput is counted only during the overload, and not while the queue first fills or finally drains.
    """
    ours, photos = bench.ours, bench.workload.web_jpegs(max(8, bench.count(64)))
    served: list[float] = []
    refusals: list[float] = []

    def add(photo: bytes) -> None:
        start = time.perf_counter()
        try:
            ours.add(photo)
            served.append(time.perf_counter())
        except Refused as error:
            if error.reply.status != 429 or "Retry-After" not in error.reply.headers:
                raise
            refusals.append(1000 * (time.perf_counter() - start))

    def flood(seconds: float) -> float:
        """Return the peak megabytes. `peak_megabytes` is not used, as its scan would slow the server."""
        start, resident = time.perf_counter(), []
        for number in range(round(OVERLOAD * peak * seconds)):
            time.sleep(max(0, start + number / (OVERLOAD * peak) - time.perf_counter()))
            sent.append(clients.submit(add, next(endless)))
            if number % OVERLOAD == 0:
                resident.append(ours.process.memory_info().rss)
        return max(resident) / 1e6

    rate(add, photos)
    peak, endless, sent = _steady_rate(served), cycle(photos), []
    with ThreadPoolExecutor(MOST_CLIENTS) as clients:
        flood(SETTLING_SECONDS)
        served.clear()
        early, late = (flood(max(3, bench.count(OVERLOAD_SECONDS) / 2)) for _ in range(2))
        flooded = _steady_rate(served)
    for request in sent:
        request.result()
    yield Line("Ten times the load: photos added", "photos/s", flooded, {"peak": peak})
    yield Line("Ten times the load: a 429, p50", "ms", median(refusals))
    yield Line("Ten times the load: peak memory in the second half", "MB", late, {"in the first": early})


def _steady_rate(moments: Sequence[float]) -> float:
    """Fit a line through the finishing times, because workers that began together finish in bursts."""
    return 1 / linear_regression(range(len(moments)), moments).slope


def soak(bench: Bench) -> Iterator[Line]:
    """The cache answers most of the requests, and one in fifty brings a new photo or query.

    Threads and database connections are made when first needed, up to a bound, and then kept. The warm-up
    therefore begins with a burst that needs them all.
    """
    photos, queries = bench.workload.web_jpegs(bench.count(16)), bench.workload.queries(bench.count(16))
    with Scenewise(bench.folder(), cache_mb=32) as ours:

        def burst(number: int) -> object:
            return ours.search("added", queries[0]) if number % 4 else ours.add(photos[0])

        def request(number: int) -> None:
            photo, query = photos[number // 2 % len(photos)], queries[number // 2 % len(queries)]
            if number % 100 == 0:
                ours.add(photo + number.to_bytes(4))
            elif number % 2 == 0:
                ours.caption(photo)
            else:
                ours.search("added", f"{query} {number}" if number % 100 == 1 else query)

        latencies(burst, range(2))  # This fills the cache.
        rate(burst, range(bench.count(1000)), BURST_CLIENTS)
        part = bench.count(SOAK // SOAK_PARTS)
        for done in range(0, (SOAK_PARTS + 1) * part, part):
            rate(request, range(done, done + part))
            ours.close_connections()
            time.sleep(0.2)
            moment = f"{done:,} requests after the warm-up"
            yield Line(f"{moment}: memory", "MB", ours.process.memory_info().rss / 1e6)
            yield Line(f"{moment}: open files", "", ours.process.num_fds())


def hung_redis(bench: Bench) -> Iterator[Line]:
    queries = bench.workload.queries(bench.count(300))
    with running_redis() as redis, Scenewise(bench.folder(), redis_url=redis.url) as ours:
        healthy = mean(latencies(ours.embed_text, queries[::2]))
        redis.process.send_signal(signal.SIGSTOP)
        hung = mean(latencies(ours.embed_text, queries[1::2]))
    yield Line("A new query while Redis hangs, mean", "ms", hung, {"with Redis well": healthy})
