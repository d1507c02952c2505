"""Each public function here is a row of the benchmark, which measures through HTTP and can run alone."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import mean, median

import numpy as np
import psutil

from benchmarks import synthetic
from benchmarks.bench import Bench
from benchmarks.loops import BlipLoop
from benchmarks.peers import INFINITY, Setting, torch_precisions
from benchmarks.servers import Scenewise
from benchmarks.synthetic import COLLECTION
from benchmarks.table import Line, compared
from benchmarks.timing import (
    CLIENTS,
    batched_rate,
    in_turn,
    latencies,
    meanwhile,
    milliseconds,
    peak_megabytes,
    rate,
    timed,
)

IDLE_SECONDS = 5


def _indexing(
    bench: Bench, kind: str, files: Callable[[int], list[bytes]], count: int, rounds: int, jpeg: bool = True
) -> Iterator[Line]:
    """We store a vector, caption, names, objects and preview. The peers only embed, and get fewer photos."""
    ours, count, rounds = bench.ours, bench.count(count), bench.count(rounds)
    # Infinity does not read HEIC.
    peers = [peer.indexing for name, peer in bench.peers.items() if jpeg or name != INFINITY]
    photos, replied, read, theirs = files(count * rounds), [], [], {peer: [] for peer in peers}
    clients = ours.status()["pictures_at_once"]  # `scenewise index --url` sends as many.
    ours.add(photos[0])
    for turn in (photos[start::rounds] for start in range(rounds)):
        ours.finish_background_work()
        start = time.perf_counter()
        replied.append(rate(ours.add, turn, clients))
        ours.finish_background_work()  # Reading text would take the peers' cores.
        read.append(count / (time.perf_counter() - start))
        for peer in peers:
            theirs[peer].append(peer.index_rate(turn[: max(CLIENTS, count // 3)]))
    work = f"Indexing {kind} of {mean(map(len, photos)) / 1e6:.2f} MB"
    for peer in peers:
        yield compared(work, "photos/s", replied, peer.name, theirs[peer])
    yield Line("The same, until their text is read too", "photos/s", median(read))


def index(bench: Bench) -> Iterator[Line]:
    return _indexing(bench, "640 px JPEGs", bench.workload.web_jpegs, 192, 5)


def index_large(bench: Bench) -> Iterator[Line]:
    return _indexing(bench, "12 MP JPEGs", bench.workload.camera_jpegs, 48, 3)


def index_heic(bench: Bench) -> Iterator[Line]:
    for thumbnail, kind in ((True, "12 MP HEICs, with a thumbnail,"), (False, "12 MP HEICs, with none,")):
        files = partial(bench.workload.camera_heics, thumbnail=thumbnail)
        yield from _indexing(bench, kind, files, 8, 2, jpeg=False)


def search(bench: Bench) -> Iterator[Line]:
    """Ours is the default search, through HTTP. A peer's user would encode the query, and then scan."""
    size, rounds = bench.count(100_000), bench.count(10)
    stored, photos = bench.collection(size), bench.workload.web_jpegs(bench.count(48))
    peers, each = [peer.querying for peer in bench.peers.values()], len(stored.queries) // rounds
    vectors, idle, scans = synthetic.vectors_like(bench.real_vectors, size, np.random.default_rng(0)), [], []
    theirs: dict[Setting, list[list[float]]] = {peer: [] for peer in peers}
    with Scenewise(stored.data_dir) as ours:
        find = partial(ours.search, COLLECTION)
        find("a photo")
        for turn in (stored.queries[start::rounds][:each] for start in range(rounds)):
            idle.append(latencies(find, turn))
            for peer in peers:
                theirs[peer].append(peer.query_times(turn))
            scans.append(median(latencies(partial(_nearest, vectors), vectors[:each])))
            time.sleep(0.2)  # BLAS's threads spin for a while.
        with meanwhile(lambda: rate(ours.add, photos)):
            time.sleep(1)
            busy = latencies(find, stored.queries[: bench.count(100)])
        ours.request("DELETE", "/v1/collections/added")  # Later rows would find its text waiting to be read.
    work, medians = f"One query over {size:,} photos", np.median(idle, 1)
    for peer in peers:
        name, encoding = peer.name.partition(", batches")[0], np.median(theirs[peer], 1)
        yield compared(f"{work}, p50", "ms", medians, f"{name}, encoding alone", encoding)
        yield compared(
            f"{work}, p50", "ms", medians, f"{name}, with an exact search in NumPy", encoding + scans
        )
        yield Line(
            f"{work}, p99",
            "ms",
            _percentile(idle, 99),
            {f"{name}, encoding alone:": _percentile(theirs[peer], 99)},
        )
    yield Line("Search p95 during an import", "ms", _percentile(busy, 95), {"idle": _percentile(idle, 95)})


def _nearest(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
    return np.argpartition(vectors @ query, -10)[-10:]


def caption(bench: Bench) -> Iterator[Line]:
    ours, photos = bench.ours, bench.workload.web_jpegs(bench.count(48))
    times, captions = timed(ours.caption, photos)
    words = round(mean(len(text.split()) for text in captions))
    loops = {precision: BlipLoop(words, dtype=dtype) for precision, dtype in torch_precisions().items()}
    alone = in_turn(
        {name: partial(milliseconds, loop.caption, photos[:1]) for name, loop in loops.items()},
        bench.count(3),
    )
    precision = min(alone, key=alone.get)
    name = f"BLIP base, {precision}, random weights, {words} tokens,"
    yield Line("One caption, p50", "ms", median(times), {name: alone[precision]})
    blip_rate = batched_rate(loops[precision].caption, photos[: bench.count(8)])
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
    if bench.options.infinity:
        with bench.new_infinity("float32") as infinity:
            infinity.embed_text("a photo")
            peer_ready["Infinity"] = infinity.ready_seconds
            peer_memory["Infinity"] = peak_megabytes(
                infinity.process, lambda: rate(infinity.embed_picture, photos)
            )
    with Scenewise(stored.data_dir) as ours:
        latencies(partial(ours.search, COLLECTION), stored.queries[: bench.count(20)])
        memory = peak_megabytes(ours.process, lambda: rate(ours.add, photos))
        ours.finish_background_work()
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
            find = partial(ours.search, COLLECTION, min_score=-1)
            first_answer = ours.ready_seconds + latencies(find, ["a photo"])[0] / 1000
            times, answers = timed(find, stored.queries)
            memory = ours.process.memory_info().rss / 1e6
        missed = sum(len(best - set(found)) for best, found in zip(stored.exact, answers, strict=True))
        yield Line(f"{size:,} vectors: missed of {10 * len(answers):,} exact top-10 hits", "", missed)
        yield Line(f"{size:,} vectors: one query, p50", "ms", median(times), dict(medians))
        yield Line(f"{size:,} vectors: restart to the first answer", "s", first_answer)
        yield Line(f"{size:,} vectors: memory", "MB", memory)
        medians[f"{size:,} vectors"] = median(times)


def _percentile(times: Sequence, rank: int) -> float:
    return float(np.percentile(times, rank))
