"""Searches stay right, or are refused, whatever happens between the database and Milvus Lite's server.

The tests of searching itself run on both indexes, through the fixture `open_replica`.
"""

import time
from dataclasses import replace

import pytest
import sqlalchemy as sa
from benchmarks.backing import free_port, running_milvus
from pymilvus import MilvusClient
from stored_photos import MODEL, found, new, vector

from scenewise.cli import main
from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Edit
from scenewise.domain.queries import Query, SearchOptions
from scenewise.errors import StartupError, Unavailable
from scenewise.storage.search import unlisted
from scenewise.storage.search.milvus import copier, search, server
from scenewise.storage.sql import copy_rows, snapshot
from scenewise.storage.sql.schema import search_changes, search_copies
from scenewise.storage.store import Store
from scenewise_models.matching import MatchRule

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def replica(open_on_milvus, store, monkeypatch):
    """`store` has no search URL. It has added 20 photos, which are too many to search without Milvus."""
    monkeypatch.setattr(search, "MOST_BEHIND", 10)
    monkeypatch.setattr(copier, "_REMOVAL_SECONDS", 0)
    monkeypatch.setattr(server, "_REST_SECONDS", 0)
    store.put("c", MODEL, [new(n, n, metadata={"n": n}) for n in range(20)])
    return open_on_milvus()


@pytest.fixture
def client(milvus_server):
    return MilvusClient(milvus_server.url)


def copy_all(store):
    """A deleted photo takes two turns."""
    for _ in range(2):
        while store.index.copier.run_round():
            pass


def rows_of(store, table):
    with store.database.reading() as connection:
        return connection.execute(sa.select(table)).all()


def name_of(store):
    (copy,) = rows_of(store, search_copies)
    return copy.name


def filtered(store, conditions, limit=100):
    hits = store.search("c", MODEL, Query(vector(0), SearchOptions(limit, filter=parse_filter(conditions))))
    return {hit.id for hit in hits.results}


def change(store):
    store.put("c", MODEL, [new("added", 100, metadata={"n": 1}), new(2, 102, metadata={"n": 2})])
    store.delete("c", "1")
    store.edit("c", "3", Edit(metadata={"n": 30}))
    store.edit("c", "19", Edit(metadata={"n": 3}))


def assert_changed(store):
    assert (found(store, 100), found(store, 102), len(found(store, 1, 100))) == (["added"], ["2"], 20)
    assert filtered(store, {"metadata.n": {"lt": 5}}) == {"0", "added", "2", "19", "4"}


def test_a_collection_is_refused_until_enough_of_it_is_copied(replica, monkeypatch):
    monkeypatch.setattr(copier, "_BATCH_SIZE", 6)
    for _ in range(2):
        with pytest.raises(Unavailable, match="would be incomplete"):
            found(replica, 0)
        replica.index.copier.run_round()
    assert len(found(replica, 0, 100)) == 20


def test_what_a_process_with_no_search_url_writes_shows_at_once_and_is_then_copied(replica, store, client):
    copy_all(replica)
    change(store)
    assert_changed(replica)
    copy_all(replica)
    assert_changed(replica)
    assert rows_of(store, search_changes) == []
    assert len(client.query(name_of(store), "key > 0", ["key"])) == 20


def test_no_change_is_noted_without_milvus(store):
    store.put("c", MODEL, [new(1), new(2)])
    store.delete("c", "1")
    assert rows_of(store, search_changes) == []


@pytest.mark.parametrize(
    "step", [(server.Milvus, "write"), (copy_rows, "finish_turn")], ids=["before", "after"]
)
def test_a_crash_on_either_side_of_the_write_to_milvus_loses_nothing(replica, store, monkeypatch, step):
    copy_all(replica)
    change(store)
    name = name_of(store)
    with monkeypatch.context() as crash, pytest.raises(SystemExit):
        crash.setattr(*step, lambda *_: exit())
        crash.setattr(copy_rows, "give_up_turn", lambda *_: None)
        replica.index.copier.run_round()
    assert_changed(replica)
    copy_all(replica)
    assert rows_of(store, search_changes), "The dead process still has its turn."
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    copy_all(replica)
    assert_changed(replica)
    assert (rows_of(store, search_changes), name_of(store)) == ([], name)


@on_sqlite
def test_a_write_that_arrives_after_later_ones_is_noticed(replica, open_on_milvus, store, monkeypatch):
    copy_all(replica)
    store.edit("c", "3", Edit(metadata={"n": 50}))
    write = server.Milvus.write

    def write_late(*arguments):
        monkeypatch.setattr(server.Milvus, "write", write)
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
        store.edit("c", "3", Edit(metadata={"n": 60}))
        copy_all(open_on_milvus())
        write(*arguments)

    monkeypatch.setattr(server.Milvus, "write", write_late)
    replica.index.copier.run_round()
    with pytest.raises(Unavailable):
        filtered(replica, {"metadata.n": 60})
    copy_all(replica)
    assert filtered(replica, {"metadata.n": 60}) == {"3"}


@on_sqlite
def test_a_database_that_is_older_than_milvus_is_copied_again(replica, store, tmp_path):
    copy_all(replica)
    with store.database.reading() as connection:
        live = connection.connection.driver_connection
    live.backup(backup := type(live)(tmp_path / "backup.db"))
    change(store)
    copy_all(replica)
    backup.backup(live)
    with pytest.raises(Unavailable):
        found(replica, 1)
    copy_all(replica)
    assert found(replica, 1) == ["1"] and filtered(replica, {"metadata.n": 3}) == {"3"}


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_milvus_may_be_killed_and_come_back_whole_or_empty(replica, open_on_milvus, store, monkeypatch):
    monkeypatch.setattr(server, "_QUICK_SECONDS", 1)

    def recover():
        deadline = time.monotonic() + 60
        while True:
            try:
                copy_all(replica)
                return assert_changed(replica)
            except Unavailable:
                assert time.monotonic() < deadline

    with running_milvus() as milvus:
        copy_all(replica := open_on_milvus(milvus.url))
        name = name_of(store)
        milvus.stop()
        change(replica)
        with pytest.raises(Unavailable, match="Milvus cannot be used"):
            found(replica, 0)
        with monkeypatch.context() as small:
            small.setattr(search, "MOST_BEHIND", 100)
            assert found(replica, 100) == ["added"]
        milvus.start()
        recover()
        assert name_of(store) == name

        milvus.stop()
        milvus.data_dir = milvus.data_dir.with_name("empty")
        milvus.start()
        with pytest.raises(Unavailable):
            found(replica, 0)
        recover()
        assert name_of(store) != name


def test_a_deleted_collection_leaves_milvus_and_its_name_starts_afresh(replica, store, client):
    copy_all(replica)
    name = name_of(store)
    store.delete_collection("c")
    store.put("c", MODEL, [new("only", 1)])
    assert found(replica, 1, 5) == ["only"]
    copy_all(replica)
    assert found(replica, 1, 5) == ["only"] and not client.has_collection(name)
    assert rows_of(store, search_changes) == []


@on_sqlite
def test_a_search_looks_past_photos_that_are_deleted_but_still_in_milvus(replica, store, monkeypatch):
    monkeypatch.setattr(copier, "_REMOVAL_SECONDS", 60)
    store.put("c", MODEL, [new(f"copy {n}", 7) for n in range(60)])
    copy_all(replica)
    for name in ["7", *(f"copy {n}" for n in range(60))]:
        store.delete("c", name)
    copy_all(replica)
    assert found(replica, 7, 3) == found(store, 7, 3)


@on_sqlite
def test_a_photo_with_more_terms_than_milvus_holds_is_filtered_like_any_other(replica, store):
    store.put("c", MODEL, [new("large", metadata={"n": list(range(100, 3000))})])
    copy_all(replica)
    assert filtered(replica, {"metadata.n": 2999}) == {"large"}
    assert filtered(replica, {"metadata.n": {"ne": 2999, "gt": 18}}) == {"19"}


def test_common_words_and_filters_go_to_milvus_and_few_keys_are_read(open_on_milvus, store, monkeypatch):
    """The same photos are found as in memory, where every list is read whole."""
    monkeypatch.setattr(unlisted, "MOST_LISTED", 20)
    texts = ["Corner coffee shop", "shop for coffee", "coffee", "", "Okonkwo's coffee shop"]
    photos = [new(n, n, text=texts[n % 4 if n else 4], metadata={"n": n, "by": "'); --"}) for n in range(300)]
    store.put("c", MODEL, photos)
    copy_all(replica := open_on_milvus())
    only = parse_filter({"metadata.n": {"gte": 100}, "metadata.by": "'); --"})
    plain = Query(vector(1000), SearchOptions(filter=only), "horse", MatchRule(0.025, 0.02))
    queries = [plain, replace(plain, text="coffee shop"), replace(plain, unwanted={"horse": vector(5)})]
    queries.append(replace(plain, text="okonkwo coffee", options=SearchOptions()))
    expected, asked, nearest = (
        [store.search("c", MODEL, query) for query in queries],
        [],
        server.Milvus.nearest,
    )
    monkeypatch.setattr(server.Milvus, "nearest", lambda *given: asked.append(given[3]) or nearest(*given))
    for unbounded in ("read_matching", "keys_with_words"):
        monkeypatch.delattr(snapshot, unbounded)
    assert [replica.search("c", MODEL, query) for query in queries] == expected
    assert "array_contains_any" in asked[0] and "comparable" in asked[0] and "--" not in "".join(asked)


@on_sqlite
def test_the_command_rebuilds_a_copy_or_drops_it(replica, store, client, database_url, milvus_server, capsys):
    command = ["rebuild-search", "--database-url", database_url, "--search-url", milvus_server.url]
    main(command)
    client.delete(first := name_of(store), filter="key > 0")
    main(command)
    assert len(found(replica, 0, 100)) == 20 and not client.has_collection(first)
    assert "c is in Milvus. Photos: 20" in capsys.readouterr().err
    second = name_of(store)
    main([*command, "--drop"])
    change(store)
    assert rows_of(store, search_changes) == [] and not client.has_collection(second)
    main(command)
    main([*command[:-1], f"http://127.0.0.1:{free_port()}", "--drop"])
    assert rows_of(store, search_copies) == []


@on_sqlite
def test_a_store_opens_without_milvus_but_not_with_a_wrong_url(database, open_on_milvus):
    (store := open_on_milvus(f"http://127.0.0.1:{free_port()}")).put("c", MODEL, [new(1, 1)])
    assert found(store, 1) == ["1"]
    with pytest.raises(StartupError, match="must be http://HOST:PORT"):
        Store(database, "milvus:19530")
