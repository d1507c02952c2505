"""Deleting a collection: other writes go on, the space comes back, and nothing of it stays on disk."""

import os
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa
from stored_photos import MODEL, found, listed, new

from scenewise.domain.photos import Collection
from scenewise.errors import NotFound
from scenewise.storage.sql import erasing, sqlite_files
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import tables
from scenewise.storage.store import Store

SECRET = b"a private word"
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def fill(store):
    """The photos of `c` lie before and after the one of `kept`."""
    private = [new(n, n, caption=SECRET.decode()) for n in range(120)]
    private = [replace(one, preview=SECRET + os.urandom(30_000)) for one in private]
    store.put("c", MODEL, private[:60])
    store.put("kept", MODEL, [new("kept", 1)])
    store.put("c", MODEL, private[60:])


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("scenewise.db*") if "reserve" not in file.name)


@pytest.fixture
def size_of_kept(tmp_path):
    """The bytes on disk of a database that has only ever held `kept`."""
    with closing(Database(tmp_path / "only kept")) as database:
        Store(database).put("kept", MODEL, [new("kept", 1)])
        database.return_space()
        return len(on_disk(tmp_path / "only kept"))


def row_counts(database):
    with database.reading() as connection:
        return [
            connection.scalar(sa.select(sa.func.count()).select_from(one)) for one in tables.sorted_tables
        ]


def test_a_collection_vanishes_at_once_and_its_name_can_be_used_while_it_is_erased(store, monkeypatch):
    fill(store)
    pauses = []

    def between_steps(_):
        if not pauses:
            assert store.collections() == [Collection("kept", MODEL, 1)]
            with pytest.raises(NotFound):
                found(store, 1)
        pauses.append(store.put("c", MODEL, [new(len(pauses), 500)]))

    monkeypatch.setattr(erasing, "sleep", between_steps)
    assert store.delete_collection("c") == Collection("c", MODEL, 120)
    assert len(listed(store)) == len(pauses) > 2 and found(store, 1, collection="kept") == ["kept"]


@on_sqlite
def test_erasing_that_was_interrupted_is_resumed(store, database, monkeypatch):
    store.put("kept", MODEL, [new("kept", 1)])
    before = row_counts(database)
    fill(store)
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(erasing, "sleep", lambda _: 1 / 0)
        store.delete_collection("c")
    assert row_counts(database) != before and len(store.collections()) == 1
    erasing.erase_hidden(database)
    assert row_counts(database) == before


@on_sqlite
def test_the_files_shrink_and_hold_nothing_of_a_deleted_collection(store, tmp_path, size_of_kept):
    fill(store)
    assert len(on_disk(tmp_path)) > 3_600_000
    store.delete_collection("c")
    assert len(on_disk(tmp_path)) <= size_of_kept and SECRET not in on_disk(tmp_path)


@on_sqlite
def test_a_deleted_photo_leaves_the_log_once_no_snapshot_needs_it(monkeypatch, store, database, tmp_path):
    store.put("c", MODEL, [replace(new(1), preview=SECRET), new(2)])
    monkeypatch.setattr(sqlite_files.SqliteFiles, "LOG_SECONDS", 0.05)
    database.return_space()
    with database.reading() as connection:
        connection.exec_driver_sql("SELECT * FROM photos").all()
        store.delete("c", "1")
        time.sleep(0.3)
        assert connection.exec_driver_sql("SELECT jpeg FROM previews ORDER BY key").scalar() == SECRET
    deadline = time.monotonic() + 10
    while SECRET in on_disk(tmp_path):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_database_of_the_release_shrinks_too_at_once_or_at_the_next_start(
    tmp_path, monkeypatch, size_of_kept, is_large
):
    with closing(sqlite3.connect(tmp_path / "scenewise.db")) as connection:
        connection.executescript("PRAGMA page_size=8192; PRAGMA journal_mode=WAL")
    monkeypatch.setattr(sqlite_files, "_QUICK_REWRITE_BYTES", 0 if is_large else 10**6)
    with closing(Database(tmp_path)) as database:
        fill(Store(database))
        Store(database).delete_collection("c")
        assert (len(on_disk(tmp_path)) > 3_600_000) == is_large and SECRET not in on_disk(tmp_path)
    with closing(Database(tmp_path, exclusive=True)) as database:
        assert len(on_disk(tmp_path)) <= size_of_kept
        assert found(Store(database), 1, collection="kept") == ["kept"]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_postgresql_returns_the_space(store, database):
    def size():
        with database.reading() as connection:
            return connection.exec_driver_sql("SELECT pg_total_relation_size('previews')").scalar()

    fill(store)
    assert size() > 3_600_000
    store.delete_collection("c")
    assert size() < 400_000
