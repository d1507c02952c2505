"""The watcher of a served folder outlives every failure, and says what is wrong meanwhile."""

import asyncio
import errno

import pytest
from messy_folders import Folder

from scenewise.errors import DiskFull
from scenewise.library import sources
from scenewise.library.folder import sync, watcher
from scenewise.library.folder.tree import Tree
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store


@pytest.fixture
def folder(tmp_path, photos):
    folder = Folder(tmp_path / "Pictures", Store(database := Database(tmp_path)))
    folder.write("dog.jpg", photos["dog"])
    yield folder
    database.close()


@pytest.fixture
def watching(folder, monkeypatch):
    """Runs a test's steps beside a watcher. Each step yields a condition to wait for."""
    for name, seconds in (("_MIN_PAUSE", 0.05), ("_MIN_TURN", 0.02), ("_MAX_PAUSE", 0.2)):
        monkeypatch.setattr(watcher, name, seconds)

    async def run(steps):
        watched = watcher.FolderWatcher(folder.library, Tree(str(folder.root)), "c", 100)
        task = asyncio.create_task(watched.run())
        async with asyncio.timeout(60):
            for condition in steps(watched):
                while not condition():
                    assert not task.done()
                    await asyncio.sleep(0.01)
        task.cancel()

    return lambda steps: asyncio.run(run(steps))


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("method", "error", "shown"),
    [("add", DiskFull("It is full."), "It is full."), ("files", KeyError(), "log")],
)
def test_a_failure_is_shown_and_logged_and_then_overcome(method, error, shown, folder, watching, caplog):
    def steps(watched):
        setattr(folder.library, method, failing(error))
        yield lambda: shown in (watched.error or "")
        delattr(folder.library, method)
        yield lambda: watched.error is None and watched.sync.tally.indexed == 1

    watching(steps)
    assert caplog.text.count("Indexing stopped") == 1


def test_rescans_find_changes_when_notifications_fail(folder, watching, photos, monkeypatch, caplog):
    monkeypatch.setattr(watcher, "awatch", failing(OSError("OS file watch limit reached.")))

    def steps(watched):
        yield lambda: watched.sync.tally.indexed == 1 and "limit reached" in caplog.text
        folder.write("new/cat.jpg", photos["cat"])
        yield lambda: watched.sync.tally.indexed == 2
        assert not watched.is_notified

    watching(steps)
    assert caplog.text.count("limit reached") == 1


def test_a_file_is_indexed_once_it_can_be_read(watching, monkeypatch):
    def steps(watched):
        with monkeypatch.context() as denied:
            denied.setattr(sources, "read_file", failing(PermissionError(errno.EACCES, "Permission denied")))
            yield lambda: "Permission denied" in watched.sync.unreadable().values()
        yield lambda: watched.sync.tally == sync.Tally(indexed=1, total=1)

    watching(steps)


def test_a_new_file_goes_ahead_of_the_first_scans_files(folder, watching, photos, monkeypatch):
    for number in range(400):
        folder.write(f"{number}.ppm", b"P6 1 1 255 " + number.to_bytes(3))
    add = folder.library.add

    async def slowly(*arguments):
        await asyncio.sleep(0.2)
        return await add(*arguments)

    monkeypatch.setattr(folder.library, "add", slowly)

    def steps(watched):
        yield lambda: folder.library.added
        folder.write("zebra.jpg", photos["cat"])
        yield lambda: folder.id("zebra.jpg") in folder.library.added
        assert folder.id("dog.jpg") not in folder.library.added

    watching(steps)
