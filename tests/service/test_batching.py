import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise.errors import Overloaded
from scenewise.pipeline.batching import Batcher, Priority


class HeldQueue:
    """A batcher of reciprocals whose one worker is busy until `release`, so that items pile up."""

    def __init__(self, batch_size=3, queue_size=50):
        self.batches = []
        self._busy, self._released = threading.Event(), threading.Event()
        self.batcher = Batcher(
            self._run, name="test", workers=1, batch_size=batch_size, queue_size=queue_size
        )
        self.batcher.submit(None, Priority.BULK)
        assert self._busy.wait(5), "a lone item must not wait for company"

    def _run(self, items):
        if items == [None]:
            self._busy.set()
            return [self._released.wait(5)]
        self.batches.append(items)
        return [1 / item for item in items]

    def release(self, futures):
        self._released.set()
        return [future.exception(5) or future.result() for future in futures]


@given(st.lists(st.sampled_from(Priority), max_size=20), st.integers(1, 5))
def test_interactive_items_go_first_in_full_batches_of_their_own(priorities, batch_size):
    held = HeldQueue(batch_size)
    items = dict(enumerate(priorities, 1))
    futures = [held.batcher.submit(item, priority) for item, priority in items.items()]
    assert held.release(futures) == [1 / item for item in items]
    lanes = [[item for item in items if items[item] == priority] for priority in Priority]
    assert held.batches == [
        lane[at : at + batch_size] for lane in lanes for at in range(0, len(lane), batch_size)
    ]


def test_a_worker_takes_only_its_share_of_what_waits():
    released, busy = threading.Event(), threading.Semaphore(0)

    def run(items):
        busy.release()
        released.wait(5)
        return [len(items)] * len(items)

    batcher = Batcher(run, name="test", workers=2, batch_size=4, queue_size=8)
    for _ in range(2):
        batcher.submit(0, Priority.BULK)
        assert busy.acquire(timeout=5)
    futures = [batcher.submit(0, Priority.BULK) for _ in range(4)]
    released.set()
    assert [future.result(5) for future in futures] == [2, 2, 1, 1]


def test_a_full_bulk_queue_refuses_bulk_work_but_not_interactive_work():
    held = HeldQueue(queue_size=2)
    futures = [held.batcher.submit(item, Priority.BULK) for item in (1, 2)]
    with pytest.raises(Overloaded):
        held.batcher.submit(3, Priority.BULK)
    futures.append(held.batcher.submit(4, Priority.INTERACTIVE))
    assert held.batcher.counts().waiting == 3
    assert held.release(futures) == [1, 0.5, 0.25]


def test_an_item_that_raises_fails_alone_and_the_worker_lives():
    held = HeldQueue()
    first, failed, third = held.release([held.batcher.submit(item, Priority.BULK) for item in (1, 0, 2)])
    assert (first, type(failed), third) == (1, ZeroDivisionError, 0.5)
    assert held.batcher.submit(4, Priority.BULK).result(5) == 0.25


def test_a_cancelled_item_is_never_run():
    held = HeldQueue()
    abandoned, wanted = (held.batcher.submit(item, Priority.BULK) for item in (1, 2))
    abandoned.cancel()
    held.release([wanted])
    assert held.batches == [[2]]


def test_many_clients_and_workers_each_get_their_own_result():
    batcher = Batcher(
        lambda items: [-item for item in items], name="test", workers=3, batch_size=4, queue_size=8
    )
    with ThreadPoolExecutor(8) as clients:
        results = list(clients.map(lambda n: batcher.submit(n, Priority(n % 2)).result(5), range(1000)))
    assert results == [-n for n in range(1000)]
    assert batcher.counts().inputs == 1000
