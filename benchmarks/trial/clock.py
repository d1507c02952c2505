"""Each step's time is printed as a line of a Markdown table."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

HEADER = "| Step | Seconds |\n|---|---|"


@contextmanager
def step(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"| {name} | {time.perf_counter() - start:.2f} |", flush=True)
