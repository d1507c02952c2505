"""Photos that arrive while others are being written are committed together. Nothing waits for a timer."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from scenewise.domain.photos import NewPhoto, Photo

_LARGEST_GROUP = 128

PutEach = Callable[[str, str, Sequence[NewPhoto]], list[Photo | Exception | None]]


class _Waiting(NamedTuple):
    new: NewPhoto
    outcome: Future[Photo | None]


class GroupWriter:
    def __init__(self, put_each: PutEach, threads: int) -> None:
        self._put_each, self._threads = put_each, ThreadPoolExecutor(threads, "group-writer")
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, str], list[_Waiting]] = {}

    def submit(self, collection: str, search_id: str, new: NewPhoto) -> Future[Photo | None]:
        """The future is done once the photo is committed. Its result is None if the photo was kept out."""
        waiting = _Waiting(new, Future())
        with self._lock:
            self._waiting.setdefault((collection, search_id), []).append(waiting)
        # Each photo gets a turn, which finds nothing to do if earlier turns have taken every photo.
        self._threads.submit(self._write, collection, search_id)
        return waiting.outcome

    def _write(self, collection: str, search_id: str) -> None:
        if not (group := self._take((collection, search_id))):
            return
        try:
            results = self._put_each(collection, search_id, [one.new for one in group])
        except Exception as error:
            results = [error] * len(group)
        for one, result in zip(group, results, strict=True):
            if isinstance(result, Exception):
                one.outcome.set_exception(result)
            else:
                one.outcome.set_result(result)

    def _take(self, target: tuple[str, str]) -> list[_Waiting]:
        with self._lock:
            waiting = self._waiting.pop(target, [])
            if later := waiting[_LARGEST_GROUP:]:
                self._waiting[target] = later
        return [one for one in waiting[:_LARGEST_GROUP] if one.outcome.set_running_or_notify_cancel()]
