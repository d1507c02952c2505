"""Retrying a batch that does not fit in the device's memory."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


def split_to_fit(run: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> list[Result]:
    """Halves the batch for as long as `run` raises MemoryError. Raises it where one item does not fit."""
    if not items:
        return []
    try:
        return list(run(items))
    except MemoryError:
        if len(items) == 1:
            raise
    # Only here is the error gone, and with it the failed run's tensors.
    log.warning(
        "A batch of %d ran out of memory, and is split. A lower --batch-size avoids that.", len(items)
    )
    half = len(items) // 2
    return split_to_fit(run, items[:half]) + split_to_fit(run, items[half:])
