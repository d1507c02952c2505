"""A real server whose database is on a small file system that fills up."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from scenewise.domain.photos import NewPhoto, Photo
from scenewise.errors import DiskFull
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users.
        command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs a tmpfs to fill: run the tests as root on Linux")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["sqlite", "postgresql"])
def url_on_disk(request, disk):
    if request.param == "sqlite":
        yield f"sqlite:///{disk}/scenewise.db"
        return
    postgres = request.getfixturevalue("postgres_server")
    (disk / "tables").mkdir()
    shutil.chown(disk / "tables", postgres.user or os.geteuid())
    postgres.execute(f"CREATE TABLESPACE small LOCATION '{disk}/tables'")
    url = postgres.new_database("TABLESPACE small")
    yield url
    postgres.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    postgres.execute("DROP TABLESPACE small")


def test_a_full_disk_gets_507_loses_nothing_and_passes_unaided(url_on_disk, disk, launch, photos):
    server, path = launch(database_url=url_on_disk).wait_for(), "/v1/collections/c"
    server.add("c", photos["dog"], id="kept").raise_for_status()

    def state():
        replies = [server.http.get(f"{path}/{route}") for route in ("images", "previews/kept")]
        return [reply.raise_for_status().content for reply in replies], server.search("c", "a dog")

    before = state()
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free))
    for photo_id in ("new", "kept"):
        refused = server.add("c", photos["sunflower"], id=photo_id)
        assert (refused.status_code, refused.json()["error"]["code"]) == (507, "disk_full")
    assert state() == before

    (disk / "ballast").unlink()
    server.add("c", photos["sunflower"], id="new").raise_for_status()
    assert [hit["id"] for hit in server.search("c", "a sunflower")] == ["new", "kept"]
    assert "Traceback" not in server.log


@pytest.mark.parametrize("filled_by", ["photos", "another program"])
def test_a_collection_can_be_deleted_from_a_full_disk(disk, filled_by):
    photo = Photo("", 0.5, (), (), "", "hash", 1, 1, "captions", {})

    def add(collection, n):
        new = NewPhoto(replace(photo, id=str(n)), np.full(64, 0.125, np.float32), os.urandom(40_000))
        store.put(collection, "model", [new])

    with closing(Database(disk, exclusive=True)) as database:
        store = Store(database)
        add("kept", 0)
        with pytest.raises(DiskFull):
            for n in range(1000):
                if n == 300 and filled_by == "another program":
                    database.return_space()  # This empties the log, so that it has no room of its own.
                    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free))
                add("large", n)
        assert store.delete_collection("large").count == n >= 300
        add("kept", 1)
        assert shutil.disk_usage(disk).free > 11_000_000 and (disk / "scenewise.db-reserve").exists()
