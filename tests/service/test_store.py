"""What a store promises, on SQLite and on PostgreSQL."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import alembic.command
import alembic.config
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from stored_photos import FIRST_COLUMNS, MODEL, PHOTO, SHARING_A_STORE, found, listed, new, vector

from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Addition, Collection, Edit
from scenewise.domain.queries import Query
from scenewise.domain.timeline import Timeline
from scenewise.errors import Conflict, InvalidRequest, ModelMismatch, NotFound, StartupError
from scenewise.storage.sql.backends import choose_backend
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import collections, photos, tables
from scenewise.storage.store import Store


def test_a_photo_comes_back_whole_after_a_restart(tmp_path, database_url):
    metadata = {"nul\0": "\0", "large": 10**30, "album": "里斯本"}
    with closing(Database(tmp_path, database_url)) as database:
        Store(database).put("c", MODEL, [new("旅行/é 1.jpg", 1, metadata=metadata), new("other", 2)])
    with closing(Database(tmp_path, database_url)) as database:
        store = Store(database)
        assert store.get("c", "旅行/é 1.jpg") == replace(PHOTO, id="旅行/é 1.jpg", metadata=metadata)
        assert store.preview("c", "other") == b"preview 2"
        assert store.vector("c", MODEL, "other").tolist() == vector(2).astype("f2").tolist()
        first, second = store.search("c", MODEL, Query(vector(1))).results
        assert (first.id, first.caption, first.metadata) == ("旅行/é 1.jpg", PHOTO.caption, metadata)
        assert [first.score, second.score] == pytest.approx([1, vector(1) @ vector(2)], abs=1e-3)


@SHARING_A_STORE
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["put", "put", "put", "delete", "drop"]),
            st.sampled_from("ab"),
            st.integers(0, 5),
            st.permutations([0, 1]),
        ),
        max_size=20,
    )
)
def test_search_on_any_replica_reflects_every_change_at_once(open_replica, steps):
    replicas, expected = [open_replica(), open_replica()], {}
    for collection in replicas[0].collections():
        replicas[0].delete_collection(collection.name)
    for seed, (action, name, photo_id, (writer, reader)) in enumerate(steps, 1):
        if action == "drop" and expected.pop(name, None) is not None:
            replicas[writer].delete_collection(name)
        held = expected.setdefault(name, {})
        if action == "delete" and photo_id in held:
            replicas[writer].delete(name, str(photo_id))
            del held[photo_id]
        else:
            replicas[writer].put(name, MODEL, [new(photo_id, seed)])
            held[photo_id] = vector(seed) @ vector(0)
        best = sorted(held, key=held.get, reverse=True)[:4]
        assert found(replicas[reader], 0, 4, name) == list(map(str, best))
    assert replicas[0].collections() == [
        Collection(name, MODEL, len(expected[name])) for name in sorted(expected)
    ]


def test_replicas_that_write_at_once_each_find_what_the_others_acknowledged(open_replica):
    replicas = [open_replica() for _ in range(4)]

    def work(number):
        for seed in range(100 * number, 100 * number + 20):
            replicas[number].put("c", MODEL, [new(seed, seed), new("contested", 999)])
            assert found(replicas[number - 1], seed) == [str(seed)]

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert replicas[0].collections() == [Collection("c", MODEL, 81)]


def test_a_photo_is_never_missing_while_it_is_being_replaced(open_replica):
    store = open_replica()
    store.put("c", MODEL, [new("kept", 1), new("other", 2)])
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(lambda: [store.put("c", MODEL, [new("kept", 1)]) for _ in range(60)])
        while not writing.done():
            assert found(store, 1, 5) == ["kept", "other"]
        writing.result()


def test_a_photo_is_found_although_a_later_search_took_the_index_past_it(store, database, monkeypatch):
    store.put("c", MODEL, [new(n, n) for n in range(10, 20)])
    store.put("c", MODEL, [new("kept", 1)])
    reading = database.reading

    @contextmanager
    def overtaken():
        monkeypatch.undo()
        with reading() as connection:
            connection.execute(photos.select()).all()  # Fixes the snapshot.
            store.put("c", MODEL, [new("kept", 1)])
            assert found(store, 1) == ["kept"]
            yield connection

    monkeypatch.setattr(database, "reading", overtaken)
    assert found(store, 1) == ["kept"]


def test_only_the_same_content_under_the_same_models_is_unchanged(store):
    def kept(content_hash="hash", search_id=MODEL, caption_id="captions-1", metadata=None):
        return store.keep_unchanged("c", search_id, Addition(b"", "a", metadata), content_hash, caption_id)

    assert kept() is None
    (photo,) = store.put("c", MODEL, [new("a", metadata={"seen": 1})])
    assert kept() == photo
    assert kept(content_hash="other") is kept(caption_id="other") is None
    with pytest.raises(ModelMismatch):
        kept(search_id="other")
    assert [kept(metadata={"seen": True})] == listed(store, {"metadata.seen": True})


def test_an_edited_caption_outlives_a_replacement_and_gives_way_to_the_newest_of_the_model(store):
    store.put("c", MODEL, [new("a")])
    store.edit("c", "a", Edit(caption="first try"))
    store.edit("c", "a", Edit(caption="Rex"))
    (photo,) = store.put("c", MODEL, [replace(new("a", caption="a dog", metadata={}), keep_metadata=True)])
    assert (photo.caption, photo.caption_edited, photo.metadata) == ("Rex", True, PHOTO.metadata)
    assert listed(store, {"caption_edited": True}) == [photo]
    assert store.edit("c", "a", Edit(restore_caption=True)) == replace(PHOTO, id="a", caption="a dog")


def test_a_rename_keeps_everything_and_overwrites_nothing(store):
    store.put("c", MODEL, [new("a", 1), new("b", 2)])
    with pytest.raises(Conflict, match="'b'"):
        store.edit("c", "a", Edit(id="b", caption="lost"))
    assert store.edit("c", "a", Edit(id="moved")) == replace(PHOTO, id="moved")
    assert (found(store, 1, 5), store.preview("c", "moved")) == (["moved", "b"], b"preview 1")


@pytest.mark.parametrize("order", ["newest", "id", "confidence", "taken", "taken_asc"])
def test_pages_have_no_repeats_or_gaps_while_photos_come_and_go(store, order):
    ids = ["b", "B", "a/1", "é", "a b", "Z", "旅", "10", "9", "_"]
    dates = itertools.cycle([None, "2021-07-14T09:00:00", "2019-01-01T00:00:00"])
    photos = [new(name, confidence=n % 3 / 10, taken=next(dates)) for n, name in enumerate(ids)]
    added = store.put("c", MODEL, photos)
    expected = {
        "newest": added[::-1],
        "taken": sorted(added, key=lambda photo: photo.taken or "")[::-1],
        "taken_asc": sorted(added, key=lambda photo: photo.taken or "~"),
    }.get(order) or sorted(added, key=lambda photo: getattr(photo, order))
    only, seen, cursor = parse_filter({"not": {"metadata.late": True}}), [], None
    for turn in itertools.count():
        page = store.page("c", order, 3, cursor, only)
        assert page.count == len(ids) - turn
        seen += page.images
        if not (cursor := page.next_cursor):
            break
        store.delete("c", page.images[-1].id)
        store.put("c", MODEL, [new(f"late {turn}", metadata={"late": True})])
    assert seen == expected
    for wrong in ("é", "e30", "WyJcdTAwMDAiXQ", "Wzk5OTk5OTk5OTk5OTk5OTk5OTk5XQ"):
        with pytest.raises(InvalidRequest, match="cursor"):
            store.page("c", order, 3, wrong)


def test_deleting_leaves_nothing_behind_and_spares_the_rest(store, database):
    def contents():
        with database.reading() as connection:
            return [len(connection.execute(table.select()).all()) for table in tables.sorted_tables]

    store.put("spared", MODEL, [new(1, 1)])
    before = contents()
    store.put("spared", MODEL, [new(2, 2)])
    store.delete("spared", "2")
    store.put("c", MODEL, [new(1, 1), new(2, 2)])
    assert store.delete_collection("c") == Collection("c", MODEL, 2)
    with pytest.raises(NotFound, match="no collection named 'c'"):
        found(store, 1)
    assert contents() == before


def test_vectors_of_two_models_never_mix(store):
    store.put("c", MODEL, [new(1)])
    with pytest.raises(ModelMismatch, match="scenewise reindex c"):
        store.put("c", "model-2", [new(2)])
    with pytest.raises(ModelMismatch):
        found(store, 0, model="model-2")
    with pytest.raises(ModelMismatch):
        store.vector("c", "model-2", "1")
    assert store.collections() == [Collection("c", MODEL, 1)]


@pytest.mark.filterwarnings("ignore:Did not recognize type 'halfvec'")
def test_the_migrations_build_the_declared_schema(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables) == []


def test_the_first_schema_is_migrated_with_its_folders_dates(tmp_path, database_url):
    config, engine = alembic.config.Config(), choose_backend(tmp_path, database_url).engine
    config.set_main_option("script_location", "scenewise.storage.sql:migrations")
    noted = {"indexed": {"file_stamp": "1-2", "taken": "2024-07-14T09:30:00"}, "sent": {"taken": "by Ann"}}
    old = {name: getattr(PHOTO, name) for name in FIRST_COLUMNS} | {"collection_key": 1}
    with engine.begin() as config.attributes["connection"]:
        alembic.command.upgrade(config, "0001")
        run = config.attributes["connection"].execute
        run(collections.insert(), {"name": "c", "search_id": MODEL, "generation": 0})
        run(photos.insert(), [old | {"id": name, "metadata": metadata} for name, metadata in noted.items()])
    engine.dispose()

    with closing(Database(tmp_path, database_url)) as database:
        store = Store(database)
        indexed = replace(PHOTO, id="indexed", metadata=noted["indexed"], taken="2024-07-14T09:30:00")
        assert listed(store) == [indexed, replace(PHOTO, id="sent", metadata=noted["sent"])]
        assert listed(store, {"taken": {"gte": "2024"}}) == [indexed]
        assert store.collections() == [Collection("c", MODEL, 2)]
        assert store.timeline("c", None) == Timeline.of({"2024-07": 1, None: 1})


def test_a_newer_schema_is_refused_untouched(tmp_path, database_url, database, store):
    store.put("c", MODEL, [new(1)])
    with database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StartupError, match="newer scenewise"):
        Database(tmp_path, database_url)
    with database.reading() as connection:
        assert connection.scalars(sa.text("SELECT version_num FROM alembic_version")).all() == ["9999"]
        assert connection.scalars(sa.select(photos.c.id)).all() == ["1"]


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "scenewise.db").write_bytes(b"something else" * 100)
    with pytest.raises(StartupError, match="not a database"):
        Database(tmp_path)


def test_a_database_url_moves_the_file(tmp_path):
    Database(tmp_path / "data", f"sqlite:///{tmp_path}/elsewhere.db").close()
    assert [path.name for path in tmp_path.rglob("*.db")] == ["elsewhere.db"]


@pytest.mark.parametrize("url", ["mysql:///photos", "sqlite://", "postgresql://user:secret@127.0.0.1:port/x"])
def test_an_unusable_url_is_told_the_forms(tmp_path, url):
    with pytest.raises(StartupError, match="sqlite:///PATH or postgresql://") as refusal:
        Database(tmp_path, url)
    assert "secret" not in str(refusal.value)
