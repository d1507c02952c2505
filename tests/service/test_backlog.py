"""The queue of slow work, with a small kind of work that is added as docs/architecture.md describes."""

import asyncio
import hashlib
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from stored_photos import MODEL, listed, looked, new, vector

from scenewise.domain.files import FileRecord
from scenewise.domain.photos import Edit
from scenewise.errors import DiskFull, InvalidRequest
from scenewise.library.background import backlog as backlog_module
from scenewise.library.background.backlog import Backlog, Work
from scenewise.library.originals import Originals
from scenewise.pipeline.cache import MemoryCache
from scenewise.pipeline.inference import Inference
from scenewise.settings import PipelineSettings
from scenewise.storage.sql import work_queue
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import photos
from scenewise.storage.sql.work_queue import WorkQueue

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Kinds(WorkQueue[str]):
    def pending(self, rows):
        return photos.c.kind.is_(None)

    def save(self, rows, key, photo, result):
        rows.update(photo.id, replace(photo, kind=result))


async def echo(photo, data):
    return data.decode()


async def at_once():
    pass


def backlog(database, run=echo):
    return Backlog(database, [Work("kinds", lambda name: Kinds(database, name, "kinds 1"), run, 2)], at_once)


async def finished(backlog, originals=None):
    return [step async for step in backlog.finish("c", originals)][-1][0]


async def until(condition):
    async with asyncio.timeout(20):
        while not await condition():
            await asyncio.sleep(0.01)


@pytest.fixture
def clock(monkeypatch):
    """Adding to `ahead` moves the time by which claims lapse and failed photos become due."""
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead, monotonic=time.monotonic)
    for module in (work_queue, backlog_module):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_processes_that_share_a_database_share_the_work_and_repeat_none(store, tmp_path, database_url):
    store.put("c", MODEL, [new(n, n) for n in range(60)])
    runs = Counter()

    async def counted(photo, data):
        runs[photo.id] += 1
        await asyncio.sleep(0.02)
        return await echo(photo, data)

    async def replica():
        with closing(Database(tmp_path, database_url)) as database:
            return (await finished(backlog(database, counted))).done

    async def replicas():
        return await asyncio.gather(replica(), replica(), replica())

    shares = asyncio.run(replicas())
    assert sum(shares) == 60 and all(shares) and set(runs.values()) == {1}
    assert all(photo.kind == f"preview {photo.id}" for photo in listed(store))


@on_sqlite
def test_a_claim_lasts_while_its_process_works_and_lapses_after_a_kill(database, store, monkeypatch):
    for module in (work_queue, backlog_module):
        monkeypatch.setattr(module, "LEASE_SECONDS", 1)
    store.put("c", MODEL, [new(1, 1)])

    async def story():
        begun = asyncio.Event()

        async def endless(photo, data):
            begun.set()
            await asyncio.Event().wait()

        first = asyncio.create_task(finished(backlog(database, endless)))
        await begun.wait()
        second = asyncio.create_task(finished(backlog(database)))
        assert not (await asyncio.wait([second], timeout=2.5))[0]
        first.cancel()
        return await second

    assert asyncio.run(story()).done == 1 and store.get("c", "1").kind == "preview 1"


@on_sqlite
def test_a_failing_photo_is_tried_ever_more_rarely_and_holds_up_no_other(database, store, clock, caplog):
    store.put("c", MODEL, [new(n, n) for n in range(3)])
    tries, under_way, is_mended = [], [], False

    async def failing(photo, data):
        if photo.id == "1" and not is_mended:
            tries.append(clock.ahead)
            raise RuntimeError("out of memory")
        return "fine"

    async def noting(do, *arguments):
        under_way.append(arguments)
        await do(*arguments)
        under_way.pop()

    async def serve(seconds):
        server = backlog(database, failing)
        server._do = partial(noting, server._do)
        for clock.ahead in seconds:
            serving = asyncio.create_task(server.run(None))
            await asyncio.sleep(0.05)
            await until(lambda: has_settled(server))
            serving.cancel()
        return await server.progress()

    async def has_settled(server):
        await server.progress()
        queues = server._queues.values()
        return not under_way and all(one.next_due > clock.time() and not one.remaining for one in queues)

    (progress,) = asyncio.run(serve([0, 20, 40, 80, 300, 400, 3600, 4100, 80_000]))
    assert tries == [0, 40, 80, 400, 4100]
    assert (progress.done, progress.remaining, progress.failed, progress.running) == (2, 0, 1, False)
    assert "failed on '1' in 'c': out of memory" in caplog.text
    is_mended = True
    assert asyncio.run(serve([100_000])) == [] and store.get("c", "1").kind == "fine"


@on_sqlite
def test_a_photo_that_kills_its_process_is_tried_alone_and_then_rarely(database, store, clock):
    store.put("c", MODEL, [new(n, n) for n in range(3)])
    claims = []
    for clock.ahead in range(0, 280, 35):
        queue = looked(Kinds(database, "c", "kinds 1"))
        while tasks := queue.claim(3):
            claims.append("".join(task.photo.id for task in tasks))
            if "0" in claims[-1]:
                break
            queue.settle({task.key: "fine" for task in tasks})
    assert claims[0] == "012" and sorted(claims[1:]) == ["0", "0", "1", "2"]
    assert (looked(queue).remaining, queue.failed) == (0, 1)


@on_sqlite
def test_a_result_never_lands_on_another_picture_or_undoes_an_edit(database, store):
    store.put("c", MODEL, [new(n, n) for n in range(3)])

    async def interrupted(photo, data):
        if data == b"preview 0":
            store.put("c", MODEL, [new(0, 9)])
            store.edit("c", "1", Edit(id="renamed", caption="Rex"))
            store.delete("c", "2")
        return await echo(photo, data)

    assert asyncio.run(finished(backlog(database, interrupted))).done == 2
    assert {photo.id: photo.kind for photo in listed(store)} == {"0": "preview 9", "renamed": "preview 1"}
    assert store.get("c", "renamed").caption == "Rex"


@on_sqlite
def test_an_original_is_used_only_if_it_is_the_indexed_file_under_the_folder(database, store, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(tmp_path / "outside")
    for name in ("same", "changed", "gone", "link", "../outside", "undecodable"):
        (root / name).write_text(name.strip("./").replace("link", "outside"))
        file = FileRecord(str(root / name), str(root), "1")
        content_hash = hashlib.sha256((root / name).read_bytes()).hexdigest()
        store.put("c", MODEL, [new(name.strip("./"), content_hash=content_hash, file=file)])
    (root / "changed").write_text("another")
    (root / "gone").unlink()

    async def decoding(photo, data):
        if data == b"undecodable":
            raise InvalidRequest("It needs too much memory.")
        return await echo(photo, data)

    originals = Originals("c", str(root), 1)
    asyncio.run(finished(backlog(database, decoding), originals))
    assert Counter(photo.kind for photo in listed(store)) == {"same": 1, "preview 0": 5}
    assert originals.read("another", store.get("c", "same")) is None
    assert Originals("c", str(root), max_mb=0).read("c", store.get("c", "same")) is None


@on_sqlite
def test_a_server_that_is_starting_never_says_that_its_work_is_done(database, store, monkeypatch, tmp_path):
    store.put("c", MODEL, [new(1, 1)])
    monkeypatch.setattr(backlog_module, "_STATUS_SECONDS", 0)

    async def story():
        server = backlog(database)
        server._quiet = asyncio.Event().wait
        first = await server.progress()
        serving = asyncio.create_task(server.run(Originals("c", str(tmp_path), max_mb=1)))
        await asyncio.sleep(0.05)
        second = await server.progress()
        serving.cancel()
        return first + second

    assert [progress.remaining for progress in asyncio.run(story())] == [1, 1]


@on_sqlite
def test_an_idle_server_reads_nothing_until_an_add_and_outlasts_a_full_disk(database, store, monkeypatch):
    store.put("c", MODEL, [new(1, 1)])
    statements = []

    def full(*_):
        raise DiskFull("The disk is full.")

    async def story():
        server = backlog(database)
        serving = asyncio.create_task(server.run(None))

        async def is_idle():
            return not await server.progress()

        async def is_paused():
            return (await server.progress())[0].paused == "The disk is full."

        await until(is_idle)
        await asyncio.sleep(0.3)
        sa.event.listen(database._backend.engine, "before_execute", lambda *given: statements.append(given))
        await asyncio.sleep(1.2)
        assert not statements
        assert await is_idle() and len(statements) == 1

        with monkeypatch.context() as patch:
            patch.setattr(Kinds, "claim", full)
            store.put("d", MODEL, [new(2, 2)])
            server.wake()
            await until(is_paused)
        server.wake()
        await until(is_idle)
        serving.cancel()

    asyncio.run(story())
    assert store.get("d", "2").kind == "preview 2"


def test_background_work_starts_nothing_while_a_request_runs_and_never_holds_one_up():
    request_may_end, work_may_end, begun = threading.Event(), threading.Event(), []

    def embed_texts(texts):
        request_may_end.wait(10)
        return [vector(0) for _ in texts]

    def work(items):
        begun.extend(items)
        return [work_may_end.wait(10)]

    sizes = {"workers": 1, "decoders": 1, "batch_size": 1}
    engine = SimpleNamespace(**sizes, search_id=MODEL, embed_texts=embed_texts, analyse=work)
    inference = Inference(engine, MemoryCache(0), PipelineSettings())

    async def has_begun():
        return begun

    async def story():
        request = asyncio.create_task(inference.embed_text("a dog"))
        await asyncio.sleep(0.1)
        background = asyncio.create_task(inference.analyse_in_background("picture"))
        await asyncio.sleep(0.3)
        assert not begun
        request_may_end.set()
        await request
        await until(has_begun)
        await inference.embed_text("a cat")
        assert not background.done()
        work_may_end.set()
        assert await background

    asyncio.run(story())
