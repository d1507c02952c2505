"""With --preview-url, the bucket holds exactly the previews and unread files that the database names."""

import asyncio
import io
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import pytest
from messy_folders import Folder, analysed, jpeg, opened
from stored_photos import MODEL, listed, looked, new

from scenewise.cli.maintenance import export_collections, import_collections, move_previews
from scenewise.domain.deletions import Deletion
from scenewise.domain.photos import Edit
from scenewise.errors import BucketRefused, BucketUnavailable, DatabaseDamaged, StartupError, Unavailable
from scenewise.library.background.backlog import Backlog, Work
from scenewise.settings import DatabaseSettings
from scenewise.storage.archive import write_archive
from scenewise.storage.bucket import Bucket
from scenewise.storage.objects import Objects
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.text_queue import TextQueue
from scenewise.storage.store import Store
from scenewise_models.results import Reading

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def no_call_under_a_lock(monkeypatch):
    """Fail if the bucket is asked for anything from inside a transaction that writes."""
    state, writing = threading.local(), Database.writing

    @contextmanager
    def watched(database):
        with writing(database) as connection:
            state.is_writing = True
            try:
                yield connection
            finally:
                state.is_writing = False

    def guarded(method):
        def call(*arguments):
            assert not getattr(state, "is_writing", False)
            return method(*arguments)

        return call

    monkeypatch.setattr(Database, "writing", watched)
    for name in ("load", "load_all", "save_all", "erase"):
        monkeypatch.setattr(Objects, name, guarded(getattr(Objects, name)))


@pytest.fixture
def settings(bucket, database_url, tmp_path):
    return DatabaseSettings(data_dir=tmp_path, database_url=database_url, preview_url=f"{bucket.url}/p/")


@pytest.fixture
def start(settings):
    """Open the database as another process would, with any changed settings."""
    with ExitStack() as databases:
        yield lambda **changes: Store(
            databases.enter_context(closing(Database.of(settings.model_copy(update=changes))))
        )


@pytest.fixture
def store(start):
    return start()


@pytest.fixture
def held(bucket):
    """Return what the bucket holds, once a store has erased all that is due."""

    def held(store):
        store.previews.erase_loose()
        return sorted(map(bucket.get, bucket.keys()))

    return held


@contextmanager
def outage(store, monkeypatch):
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        patch.setattr(store.database.objects, "_own_bucket", Bucket("down"))
        yield


def upload(photo_id, seed):
    return replace(new(photo_id, seed, text_state="queued"), unread_file=f"upload {seed}".encode())


def in_database(store):
    with store.database.reading() as connection:
        return connection.exec_driver_sql(
            "SELECT count(*) FROM (SELECT jpeg FROM previews UNION ALL SELECT file FROM unread_files) "
            "AS held WHERE length(jpeg) > 0"
        ).scalar()


def text_queue(store):
    return TextQueue(store.database, "c", CaptionModel("captions-1", "", None, False), None)


def test_each_way_of_deleting_erases_the_objects(store, held):
    store.put("c", MODEL, [new(n, n) for n in range(4)] + [upload("text", 4)])
    assert len(held(store)) == 6 and not in_database(store) and store.preview("c", "1") == b"preview 1"
    store.put("c", MODEL, [new(0, 5)])
    store.put("c", MODEL, [new(0, 6)], overwrite=False)
    assert store.put_if_new("c", MODEL, new("copy", 7)).unchanged
    store.edit("c", "3", Edit(id="renamed"))
    store.delete("c", "1")
    store.delete_photos("c", Deletion(("2", "text")))
    assert held(store) == [b"preview 3", b"preview 5"] and store.preview("c", "renamed") == b"preview 3"
    store.delete_collection("c")
    store.database.close()
    assert held(store) == []


def test_words_and_duplicates_are_recognised_by_previews_in_the_bucket(store, held, photos, tmp_path):
    folder = Folder(tmp_path / "photos", store)
    for name in ("cat", "dog"):
        folder.write(f"{name}.jpg", photos[name])
    folder.scan()
    folder.say("cat.jpg", "Miso")
    folder.say("dog.jpg", "Rex")
    folder.write("cat.jpg", jpeg(opened(photos["cat"]), quality=70))
    (folder / "dog.jpg").unlink()
    folder.scan(prune=True)
    assert folder.texts() == {"cat.jpg": "Miso"} and len(held(store)) == 1
    (entry,) = folder.aside()
    assert store.records.set_aside_preview("c", entry.number) == analysed(photos["dog"]).preview
    folder.write("dog.jpeg", jpeg(opened(photos["dog"]), quality=70))
    folder.write("copy.jpg", photos["cat"])
    folder.scan()
    assert folder.texts()["dog.jpeg"] == "Rex"
    (group,) = store.duplicates.find("c", 10, 0).groups
    assert {photo.id for photo in group.photos} == {folder.id("cat.jpg"), folder.id("copy.jpg")}


@on_sqlite
def test_background_work_reads_the_objects_and_stops_in_an_outage(store, held, monkeypatch):
    given = []

    async def read(photo, data):
        given.append(data)
        return Reading(), "done"

    async def finish():
        work = Work("text", lambda name: text_queue(store), read, 1)
        return [
            step async for step in Backlog(store.database, [work], lambda: asyncio.sleep(0)).finish("c", None)
        ]

    store.put("c", MODEL, [upload("a", 1), new("b", 2)])
    asyncio.run(finish())
    assert sorted(given) == [b"preview 2", b"upload 1"] and held(store) == [b"preview 1", b"preview 2"]
    store.put("c", MODEL, [new(n, n) for n in range(5)])
    with outage(store, monkeypatch), pytest.raises(BucketUnavailable):
        asyncio.run(finish())
    assert looked(text_queue(store)).remaining == 3


@on_sqlite
def test_an_outage_refuses_what_needs_the_bucket_and_loses_nothing(store, held, monkeypatch):
    store.put("c", MODEL, [new("a", 1), new("b", 2)])
    with outage(store, monkeypatch):
        for needs_bucket in (lambda: store.put("c", MODEL, [new("a", 3)]), lambda: store.preview("c", "a")):
            with pytest.raises(BucketUnavailable):
                needs_bucket()
        store.delete("c", "b")
    assert store.preview("c", "a") == b"preview 1" and held(store) == [b"preview 1"]


def test_what_a_killed_process_leaves_is_erased_and_cannot_be_claimed_later(start, held):
    unaware, store = start(preview_url=None), start()
    store.put("c", MODEL, [new("a", 1)])
    with pytest.raises(BucketRefused, match="--preview-url"):
        unaware.preview("c", "a")
    unaware.delete("c", "a")  # It erases nothing, like a process that is killed after its commit.
    with store.previews.uploaded([new("b", 2)]) as late:
        with store.database.writing() as connection:  # An hour passes.
            connection.exec_driver_sql("UPDATE loose_objects SET due = due - 3600 WHERE due > 0")
        assert held(store) == []
        with pytest.raises(Unavailable, match="erased before"):
            unaware.put("c", MODEL, late)
    assert not listed(store)


@on_sqlite
def test_a_running_process_erases_by_itself(store, bucket):
    store.put("c", MODEL, [new("a", 1)])
    store.delete("c", "a")
    deadline = time.monotonic() + 60
    while bucket.keys():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_database_with_previews_of_its_own_is_moved_over(start, settings, held, bucket):
    start(preview_url=None).put("c", MODEL, [new("a", 1), upload("b", 2)])
    (store := start()).put("c", MODEL, [new("c", 3)])
    assert store.preview("c", "a") == b"preview 1" and in_database(store) == 3
    for _ in range(2):
        move_previews(settings)
    assert held(store) == [b"preview 1", b"preview 2", b"preview 3", b"upload 2"] and not in_database(store)
    assert [store.preview("c", name) for name in "abc"] == held(store)[:3]


@on_sqlite
def test_a_process_starts_only_with_the_place_that_holds_the_previews(start, bucket, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        refused = start()
        for write in (refused.previews.check, lambda: refused.put("c", MODEL, [new("a", 1)])):
            with pytest.raises(BucketRefused, match="credentials are wrong"):
                write()
    start(preview_url=None)
    start().put("c", MODEL, [new("a", 1)])
    for url in (None, f"{bucket.url}/moved"):
        with pytest.raises(StartupError, match=f"previews are in {bucket.url}/p. Set SCENEWISE_PREVIEW_URL"):
            start(preview_url=url)
    for key in bucket.keys():  # noqa: SIM118
        bucket.put(key.replace("p/", "moved/"), bucket.get(key))
    assert start(preview_url=f"{bucket.url}/moved").preview("c", "a") == b"preview 1"


@on_sqlite
def test_an_export_holds_the_objects_even_of_photos_that_are_deleted_meanwhile(
    start, settings, held, tmp_path
):
    (store := start()).put("c", MODEL, [new("a", 1), upload("b", 2)])

    class Interrupted(io.BytesIO):
        def write(self, line):
            if not self.tell():
                store.delete("c", "b")
                store.previews.erase_loose()
            return super().write(line)

    file = Interrupted()
    assert write_archive(store.database, [], file) == (2, 0)
    (tmp_path / "export").write_bytes(file.getvalue())
    other = {"database_url": f"sqlite:///{tmp_path}/other.db", "preview_url": f"{settings.preview_url}other"}
    import_collections(settings.model_copy(update=other), tmp_path / "export", False)
    copy = start(**other)
    assert held(copy) == sorted([b"preview 1", b"preview 2", b"upload 2"] * 2)
    assert copy.preview("c", "b") == b"preview 2" and not in_database(copy)


@on_sqlite
def test_an_export_names_a_lost_object_and_keeps_its_words(store, settings, bucket, tmp_path, caplog):
    store.put("c", MODEL, [new("a", 1, caption="Miso", model_caption="a cat")])
    bucket.delete(*bucket.keys())
    with pytest.raises(DatabaseDamaged):
        export_collections(settings, str(tmp_path / "export"), [], False)
    assert "'a' has lost its preview" in caplog.text and "Miso" in (tmp_path / "export").read_text()
