"""Kills, restarts, races and a full disk, on SQLite and on PostgreSQL."""

import itertools
import multiprocessing
import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sa
from stored_photos import MODEL, complete, found, listed, new

from scenewise.domain.photos import SearchId
from scenewise.errors import DiskFull, StartupError, Unavailable
from scenewise.storage.sql import backends, work_queue
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.model_change import Reindex
from scenewise.storage.store import Store

# Each process starts with the imports done, and with none of this one's threads or connections.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["pytest", "hypothesis", "psycopg", "scenewise.storage.store"])


def killed(work, *arguments, after):
    """What `work` acknowledged before SIGKILL came, `after` seconds past its first acknowledgement."""
    reading, writing = processes.Pipe(duplex=False)
    process = processes.Process(target=work, args=(writing, *arguments))
    process.start()
    writing.close()
    acknowledged = [reading.recv()]
    time.sleep(after)
    process.kill()
    process.join()
    with closing(reading), pytest.raises(EOFError):
        while True:
            acknowledged.append(reading.recv())
    return acknowledged


def add_for_ever(pipe, folder, url, start):
    store = Store(Database(folder, url))
    for n in itertools.count(start):
        store.put("c", MODEL, [new(n, n, metadata={"n": n})])
        pipe.send(n)


def test_every_acknowledged_photo_is_found_after_twenty_kills(tmp_path, database_url):
    moments, acknowledged = random.Random(0), []
    for start in range(0, 20_000, 1000):
        acknowledged += killed(add_for_ever, tmp_path, database_url, start, after=moments.uniform(0, 0.04))
    with closing(Database(tmp_path, database_url)) as database:
        store = Store(database)
        stored = [int(photo.id) for photo in listed(store, {"metadata.n": {"exists": True}})]
        assert set(acknowledged) <= set(stored) and len(stored) == store.collections()[0].count
        for n in stored:  # A photo that was committed but never acknowledged is whole too.
            assert (found(store, n), store.preview("c", str(n))) == ([str(n)], f"preview {n}".encode())


def change_model(pipe, folder, url):
    work_queue.LEASE_SECONDS, work_queue._LATER_WAITS = 0, (0, 0, 0, 0)
    change = Reindex(Database(folder, url), "c", SearchId("model-2"), CaptionModel("captions-1"))
    pipe.send("started")
    complete(change)


def test_a_model_change_that_is_killed_again_and_again_loses_and_mixes_nothing(tmp_path, database_url, store):
    before = store.put("c", MODEL, [new(n, n) for n in range(10, 40)])
    for turn in itertools.count(1):
        killed(change_model, tmp_path, database_url, after=0.02 * turn)
        model = store.collections()[0].search_id
        shift = 0 if model == MODEL else 1000
        assert all(found(store, n + shift, model=model) == [str(n)] for n in range(10, 40))
        assert listed(store) == before
        if model != MODEL:
            break
        assert turn < 50


def start_and_add(barrier, folder, url, n):
    barrier.wait()
    Store(Database(folder, url)).put("c", MODEL, [new(n, n)])


def test_replicas_that_start_together_on_an_empty_database_all_work(tmp_path, postgres_server):
    url, barrier = postgres_server.new_database(), processes.Barrier(4)
    replicas = [processes.Process(target=start_and_add, args=(barrier, tmp_path, url, n)) for n in range(4)]
    for replica in replicas:
        replica.start()
    for replica in replicas:
        replica.join()
    with closing(Database(tmp_path, url)) as database:
        assert sorted(found(Store(database), 0, 10)) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_stopped_postgresql_is_named_and_its_return_needs_no_help(
    tmp_path, database_url, store, postgres_server
):
    store.put("c", MODEL, [new(1, 1)])
    postgres_server.stop()
    try:
        for attempt in (lambda: found(store, 1), lambda: store.put("c", MODEL, [new(2, 2)])):
            with pytest.raises(Unavailable, match="cannot be reached"):
                attempt()
        with pytest.raises(StartupError, match=r"127\.0\.0\.1") as refusal:
            Database(tmp_path, database_url)
        assert sa.make_url(database_url).password not in str(refusal.value)
    finally:
        postgres_server.start()
    store.put("c", MODEL, [new(3, 3)])
    assert found(store, 1, 10) == ["1", "3"]


# SQLite is given a size limit. PostgreSQL has none, so a trigger raises the error of a full disk.
FILL_AND_FREE = {
    "sqlite": ("PRAGMA max_page_count=1", "PRAGMA max_page_count=1000000"),
    "postgresql": (
        "CREATE FUNCTION fail() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;"
        "CREATE TRIGGER no_room BEFORE INSERT ON previews EXECUTE FUNCTION fail()",
        "DROP TRIGGER no_room ON previews",
    ),
}


def test_a_full_disk_is_named_keeps_the_replaced_photo_and_passes(store, database):
    store.put("c", MODEL, [new("photo", 1)])
    larger = replace(new("photo", 2), preview=bytes(100_000))
    with database.writing() as connection:
        fill, free = FILL_AND_FREE[connection.dialect.name]
        connection.exec_driver_sql(fill).close()
    with pytest.raises(DiskFull):
        store.put("c", MODEL, [larger])
    assert (store.preview("c", "photo"), found(store, 1)) == (b"preview 1", ["photo"])
    with database.writing() as connection:
        connection.exec_driver_sql(free).close()
    store.put("c", MODEL, [larger])
    assert store.preview("c", "photo") == larger.preview


def test_a_slow_statement_is_waited_for_and_a_frozen_one_is_not(tmp_path, postgres_server):
    with closing(Database(tmp_path, postgres_server.new_database() + "?connect_timeout=2")) as database:
        with database.reading() as connection:
            assert connection.exec_driver_sql("SELECT 7 FROM pg_sleep(2.5)").scalar() == 7
        with (
            pytest.raises(Unavailable, match="cannot be reached"),
            database.writing() as connection,
            postgres_server.frozen(),
        ):
            connection.exec_driver_sql("SELECT 1")
        assert Store(database).collections() == []


def test_an_sqlite_that_is_too_old_is_refused_at_once_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(StartupError, match=r"3\.33 or later.*uv or conda"):
        Database(tmp_path)


def test_no_statement_needs_the_returning_clause_that_sqlite_334_lacks():
    sources = Path(backends.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if ".returning(" in path.read_text()] == []
