"""Each public function here is a row of the benchmark, which measures through HTTP and can run alone."""

import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean, median

import numpy as np
import psutil

from benchmarks.bench import Bench
from benchmarks.loops import BlipLoop
from benchmarks.servers import Scenewise
from benchmarks.synthetic import COLLECTION
from benchmarks.table import Line
from benchmarks.timing import batched_rate, in_turn, latencies, meanwhile, peak_megabytes, rate, timed

LOOP = "transformers loop"
ROUNDS = 3
IDLE_SECONDS = 5


def _indexing(bench: Bench, kind: str, photos: Sequence[bytes], rounds: int, jpeg: bool = True) -> Line:
    """We store a vector, caption, objects and preview. The peers only embed, and get half as many photos."""
    ours, loop, fewer = bench.ours, bench.loop, photos[: max(1, len(photos) // 2)]
    measures = {
        "ours": lambda: rate(ours.add, photos),
        LOOP: lambda: batched_rate(loop.embed_pictures, fewer),
    }
    if jpeg:  # Infinity does not read HEIC.
        measures |= bench.with_infinity(lambda infinity: rate(infinity.embed_picture, fewer))
    rates = in_turn(measures, bench.count(rounds))
    return Line(
        f"Indexing {kind} of {mean(map(len, photos)) / 1e6:.2f} MB", "photos/s", rates.pop("ours"), rates
    )


def index(bench: Bench) -> Iterator[Line]:
    yield _indexing(bench, "640 px JPEGs", bench.workload.web_jpegs(bench.count(48)), ROUNDS)


def index_large(bench: Bench) -> Iterator[Line]:
    yield _indexing(bench, "12 MP JPEGs", bench.workload.camera_jpegs(bench.count(32)), ROUNDS)


def index_heic(bench: Bench) -> Iterator[Line]:
    for thumbnail, kind in ((True, "12 MP HEICs, with a thumbnail,"), (False, "12 MP HEICs, with none,")):
        yield _indexing(bench, kind, bench.workload.camera_heics(bench.count(16), thumbnail), 1, jpeg=False)


def search(bench: Bench) -> Iterator[Line]:
    size = bench.count(100_000)
    stored, photos = bench.collection(size), bench.workload.web_jpegs(bench.count(48))
    peers = {LOOP: latencies(bench.loop.embed_text, stored.queries[: bench.count(100)])}
    if infinity := bench.infinity:
        with infinity.awake():
            peers["Infinity"] = latencies(infinity.embed_text, stored.queries[: bench.count(100)])
    with Scenewise(stored.data_dir) as ours:
        find = partial(ours.search, COLLECTION)
        find("a photo")
        idle = latencies(find, stored.queries)
        with meanwhile(lambda: rate(ours.add, photos)):
            time.sleep(1)
            busy = latencies(find, stored.queries[: bench.count(100)])
    for rank in (50, 99):
        encoding = {f"{name}, encoding alone,": _percentile(times, rank) for name, times in peers.items()}
        yield Line(f"One query over {size:,} photos, p{rank}", "ms", _percentile(idle, rank), encoding)
    yield Line("Search p95 during an import", "ms", _percentile(busy, 95), {"idle": _percentile(idle, 95)})


def caption(bench: Bench) -> Iterator[Line]:
    ours, photos = bench.ours, bench.workload.web_jpegs(bench.count(48))
    times, captions = timed(ours.caption, photos)
    words = round(mean(len(text.split()) for text in captions))
    blip, name = BlipLoop(words), f"BLIP base, random weights, {words} tokens,"
    blip_alone = median(latencies(blip.caption, [[photo] for photo in photos[: bench.count(5)]]))
    yield Line("One caption, p50", "ms", median(times), {name: blip_alone})
    blip_rate = batched_rate(blip.caption, photos[: bench.count(8)])
    yield Line("Captions, 8 clients", "captions/s", rate(ours.caption, photos), {name: blip_rate})


def cached(bench: Bench) -> Iterator[Line]:
    photos = bench.workload.web_jpegs(bench.count(24))
    with Scenewise(bench.folder(), cache_mb=32) as ours:
        first, again = (median(latencies(ours.caption, photos)) for _ in range(2))
    yield Line("A cached caption, p50", "ms", again, {"uncached": first})


def footprint(bench: Bench) -> Iterator[Line]:
    size, photos = bench.count(100_000), bench.workload.camera_jpegs(bench.count(32))
    stored = bench.collection(size)
    peer_ready, peer_memory = {}, {}
    if infinity := bench.new_infinity():
        with infinity:
            infinity.embed_text("a photo")
            peer_ready["Infinity"] = infinity.ready_seconds
            peer_memory["Infinity"] = peak_megabytes(
                infinity.process, lambda: rate(infinity.embed_picture, photos)
            )
    with Scenewise(stored.data_dir) as ours:
        latencies(partial(ours.search, COLLECTION), stored.queries[: bench.count(20)])
        memory = peak_megabytes(ours.process, lambda: rate(ours.add, photos))
        idle = ours.process.cpu_percent(IDLE_SECONDS)
    yield Line(f"Ready after a restart, {size:,} photos stored", "s", ours.ready_seconds, peer_ready)
    yield Line(f"Peak memory, {size:,} stored, 8 clients sending 12 MP JPEGs", "MB", memory, peer_memory)
    yield Line("CPU use when idle", "% of a core", idle)


def first_build(bench: Bench) -> Iterator[Line]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "scenewise", "prepare", "--cache-dir", str(bench.folder())]
    process = psutil.Popen(command)
    memory = peak_megabytes(process, process.wait)
    if process.returncode:
        raise SystemExit("`scenewise prepare` failed.")
    yield Line("First build, after the download", "s", time.perf_counter() - start)
    yield Line("First build, peak memory", "MB", memory)


def million(bench: Bench) -> Iterator[Line]:
    medians: dict[str, float] = {}
    for size in (bench.count(100_000), bench.count(1_000_000)):
        stored = bench.collection(size)
        with Scenewise(stored.data_dir) as ours:
            find = partial(ours.search, COLLECTION)
            first_answer = ours.ready_seconds + latencies(find, ["a photo"])[0] / 1000
            times, answers = timed(find, stored.queries)
            memory = ours.process.memory_info().rss / 1e6
        missed = sum(len(best - set(found)) for best, found in zip(stored.exact, answers, strict=True))
        yield Line(f"{size:,} vectors: missed of {10 * len(answers):,} exact top-10 hits", "", missed)
        yield Line(f"{size:,} vectors: one query, p50", "ms", median(times), dict(medians))
        yield Line(f"{size:,} vectors: restart to the first answer", "s", first_answer)
        yield Line(f"{size:,} vectors: memory", "MB", memory)
        medians[f"{size:,} vectors"] = median(times)


def _percentile(times: Sequence[float], rank: int) -> float:
    return float(np.percentile(times, rank))
