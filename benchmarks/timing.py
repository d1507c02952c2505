"""Latency, throughput and memory are measured the same way for every system."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import median
from typing import TypeVar

import psutil

Item = TypeVar("Item")
Result = TypeVar("Result")
CLIENTS = 8


def timed(call: Callable[[Item], Result], items: Sequence[Item]) -> tuple[list[float], list[Result]]:
    """Run the items one at a time, and return their times in milliseconds and their results."""
    times, results = [], []
    for item in items:
        start = time.perf_counter()
        results.append(call(item))
        times.append((time.perf_counter() - start) * 1000)
    return times, results


def latencies(call: Callable[[Item], object], items: Sequence[Item]) -> list[float]:
    return timed(call, items)[0]


def milliseconds(call: Callable[[Item], object], item: Item) -> float:
    return latencies(call, [item])[0]


def rate(call: Callable[[Item], object], items: Sequence[Item], clients: int = CLIENTS) -> float:
    """Return the items a second that several concurrent clients achieve."""
    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        list(pool.map(call, items))
        return len(items) / (time.perf_counter() - start)


def batched_rate(
    call: Callable[[Sequence[Item]], object], items: Sequence[Item], size: int = CLIENTS
) -> float:
    """Return the items a second that a loop over batches of that size achieves."""
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    return len(items) * 1000 / sum(latencies(call, batches))


def take_turns(measures: Mapping[Item, Callable[[], Result]], rounds: int) -> dict[Item, list[Result]]:
    """Return each measure's results. Taking turns spreads the machine's slow moments over all of them."""
    results = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: [result[name] for result in results] for name in measures}


def in_turn(measures: Mapping[Item, Callable[[], float]], rounds: int) -> dict[Item, float]:
    return {name: median(results) for name, results in take_turns(measures, rounds).items()}


@contextmanager
def meanwhile(step: Callable[[], object]) -> Iterator[None]:
    """Repeat `step` in another thread until the block ends."""
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            step()

    with ThreadPoolExecutor(1) as background:
        repeating = background.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeating.result()


def peak_megabytes(process: psutil.Process, work: Callable[[], object]) -> float:
    """Return the largest resident memory of `process` with its children, sampled while `work` runs."""
    samples = []

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            samples.append(sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
        time.sleep(0.02)

    with meanwhile(sample):
        work()
    return max(samples) / 1e6
