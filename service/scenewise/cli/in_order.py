"""Commands work on a few pictures at once, and print the results in order."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def started(
    work: Callable[[Item], Coroutine[Any, Any, Result]], items: Iterable[Item], at_once: int = 8
) -> Iterator[tuple[Item, asyncio.Task[Result]]]:
    """Yield each item with its task, which the caller awaits before it takes the next."""
    running = deque[tuple[Item, asyncio.Task[Result]]]()
    for item in items:
        running.append((item, asyncio.create_task(work(item))))
        if len(running) == at_once:
            yield running.popleft()
    yield from running
