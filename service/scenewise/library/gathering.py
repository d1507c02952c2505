"""While the models have a queue, finished photos wait for each other, so that they can share a commit.

A commit costs more than a photo's own rows do. With no queue, nothing waits.
"""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

Result = TypeVar("Result")

_LONGEST_WAIT = 0.2


class Gathering:
    def __init__(self, enough: int) -> None:
        """With `enough` analyses under way, the models stay busy although some clients are kept waiting."""
        self._enough, self._under_way = enough, 0
        self._released = asyncio.Event()

    async def join(self, analysis: Awaitable[Result]) -> Result:
        self._under_way += 1
        try:
            result = await analysis
        finally:
            self._under_way -= 1
            if self._under_way < self._enough:
                self._release()
        if self._under_way >= self._enough:
            timer = asyncio.get_running_loop().call_later(_LONGEST_WAIT, self._release)
            await self._released.wait()
            timer.cancel()
        return result

    def _release(self) -> None:
        self._released.set()
        self._released.clear()
