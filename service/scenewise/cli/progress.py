"""How commands show the progress of long work."""

import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack

from tqdm import tqdm

from scenewise.domain.work import Progress


def progress_bar(total: int, name: str | None = None) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=name, total=total, unit="photo", disable=not total, mininterval=interval)


async def follow(steps: AsyncIterator[list[Progress]]) -> list[Progress]:
    """Show a bar for each kind of background work, and return the last step."""
    bars: dict[str, tqdm] = {}
    with ExitStack() as shown:
        async for step in steps:
            remaining = dict.fromkeys(bars, 0) | {one.work: one.remaining for one in step if one.remaining}
            for work, count in remaining.items():
                if work not in bars:
                    bars[work] = shown.enter_context(progress_bar(count, work))
                bars[work].total = max(bars[work].total, bars[work].n + count)
                bars[work].update(bars[work].total - count - bars[work].n)
    return step


def mention_unfinished(progress: list[Progress]) -> None:
    for one in progress:
        if one.is_done():
            continue
        counts = {
            "left for a server or the next `index`": one.remaining,
            "failed, to be tried again": one.failed,
        }
        notes = [f"Photos {state}: {count:,}." for state, count in counts.items() if count]
        print(f"The work '{one.work}' is unfinished.", *notes, *filter(None, [one.paused]), file=sys.stderr)
