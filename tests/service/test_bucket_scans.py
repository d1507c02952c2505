"""A prefix in a bucket is scanned as a folder is."""

import asyncio
import hashlib
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from messy_folders import Folder, Library, tagged
from stored_photos import listed

from scenewise.cli import folders
from scenewise.domain.checks import check_id
from scenewise.domain.files import file_id, is_below, path_of
from scenewise.errors import InvalidRequest, ServiceError, StartupError
from scenewise.library.folder.tree import Tree
from scenewise.library.originals import Originals
from scenewise.library.sources import source_at
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

SIDECAR = b'{"description": "%s"}'


class Prefix(Folder):
    """The prefix `photos` of a bucket, and the collection `c` that it is indexed into."""

    def __init__(self, bucket, store, calls):
        self.bucket, self.store, self.library, self._calls = bucket, store, Library(store), calls

    def __truediv__(self, name):
        return f"{self.bucket.url}/photos/{name}".removesuffix("/")

    def write(self, name, data):
        self.bucket.put(f"photos/{name}", data)

    def delete(self, name):
        self.bucket.delete(f"photos/{name}")

    def rename(self, name, new_name):
        self.write(new_name, self.bucket.get(f"photos/{name}"))
        self.delete(name)

    def downloads(self, **options):
        """Scan, and return the names that were downloaded."""
        self._calls.clear()
        self.scan(**options)
        return sorted(key.removeprefix("photos/") for call, key in self._calls if call == "GetObject")

    def index(self, root=None):
        flags = {"prune": True, "dry_run": False, "no_wait": True, "part": False}
        asyncio.run(folders.index(self.library, Tree(root or self / ""), 100, "c", **flags))


@pytest.fixture
def store(tmp_path):
    """A scan is the same on each kind of database."""
    with closing(Database(tmp_path)) as database:
        yield Store(database)


@pytest.fixture
def prefix(bucket, store, bucket_calls):
    return Prefix(bucket, store, bucket_calls)


def test_a_rescan_downloads_only_what_has_changed(prefix, photos):
    for name, picture in {"cat.jpg": "cat", "2024 trip/猫 +%20?#.JPG": "dog", "a\nb.jpg": "car"}.items():
        prefix.write(name, photos[picture])
    for name in ("empty/", "notes.txt", ".hidden/1.jpg", "@eaDir/1.jpg", "film.mp4", "../photos2/1.jpg"):
        prefix.bucket.put(f"photos/{name}".replace("photos/../", ""), b"")
    assert prefix.downloads() == ["2024 trip/猫 +%20?#.JPG", "a\nb.jpg", "cat.jpg"]
    assert prefix.photos()["cat.jpg"].metadata == {"path": f"{prefix.bucket.url}/photos/cat.jpg"}
    assert prefix.scan().tally.skipped == {"video": 1}
    prefix.write("cat.jpg", photos["cat"])
    assert prefix.downloads() == []
    prefix.write("cat.jpg", tagged(photos["cat"], "2020:01:02 03:04:05"))
    assert prefix.downloads() == ["cat.jpg"] and prefix.photos()["cat.jpg"].taken == "2020-01-02T03:04:05"


def test_words_follow_their_picture_through_renames_replacements_and_deletions(prefix, photos):
    for name in ("cat", "dog"):
        prefix.write(f"old/{name}.jpg", photos[name])
    prefix.scan()
    prefix.say("old/cat.jpg", "Miso")
    prefix.say("old/dog.jpg", "Rex")
    prefix.rename("old/cat.jpg", "new/miso.jpg")
    assert prefix.downloads() == [] and prefix.texts() == {"new/miso.jpg": "Miso", "old/dog.jpg": "Rex"}
    prefix.write("new/miso.jpg", photos["car"])
    prefix.delete("old/dog.jpg")
    prefix.scan()
    assert prefix.photos()["old/dog.jpg"].missing
    prefix.scan(prune=True)
    assert prefix.texts() == {"new/miso.jpg": None}
    prefix.write("back.jpg", photos["cat"])
    prefix.scan()
    assert prefix.texts()["back.jpg"] == "Miso" and [one.caption for one in prefix.aside()] == ["Rex"]


def test_sidecars_and_raw_files_join_their_picture(prefix, photos):
    prefix.write("a.jpg", photos["cat"])
    prefix.write("a.DNG", b"never read")
    prefix.write("a.jpg.json", SIDECAR % b"first")
    assert prefix.downloads() == ["a.jpg", "a.jpg.json"]
    assert prefix.photos()["a.jpg"].file.raw == prefix / "a.DNG"
    prefix.write("a.jpg.json", SIDECAR % b"later")
    prefix.scan()
    assert prefix.photos()["a.jpg"].description == "later" and not prefix.library.added


def test_what_is_excluded_or_deleted_stays_out(prefix, photos):
    for name, picture in {"a[1]/1.jpg": "cat", "b/2.jpg": "dog", "3.GIF": "car", "4.jpg": "car"}.items():
        prefix.write(name, photos[picture])
    patterns = ["a[1]", prefix / "b", "*.gif"]
    assert prefix.downloads(exclude=patterns) == ["4.jpg"]
    prefix.store.delete("c", prefix.id("4.jpg"))
    prefix.rename("4.jpg", "5.jpg")
    assert prefix.downloads(exclude=patterns) == [] and not prefix.photos()


def test_roots_in_a_bucket_and_on_a_disk_share_a_collection(prefix, photos, tmp_path):
    (folder := Folder(tmp_path / "disk", prefix.store)).write("cat.jpg", photos["cat"])
    prefix.write("a/cat.jpg", photos["cat"])
    prefix.write("ab/cat.jpg", photos["cat"])
    for _ in range(2):
        prefix.scan(prune=True, below="a")
        prefix.scan(prune=True, below="ab")
        folder.scan(prune=True)
    assert [photo.missing for photo in listed(prefix.store)] == [False] * 3
    prefix.say("a/cat.jpg", "Miso")
    prefix.rename("a/cat.jpg", "c/cat.jpg")
    assert prefix.downloads(below="c") == [] and prefix.texts()["c/cat.jpg"] == "Miso"
    asyncio.run(folders.forget(prefix.library, prefix / "ab" + "/", "c", False))
    assert prefix.photos().keys() == {"c/cat.jpg", folder.id("cat.jpg")}


def test_every_page_of_a_long_listing_is_read(prefix):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: prefix.write(f"{number % 3}/{number}.jpg", b""), range(1010)))
    (tree := Tree(prefix / "")).refresh([tree.root])
    assert len(tree.files) == 1010


def test_an_original_is_read_only_from_under_the_root_and_as_it_was_indexed(prefix, photos, bucket_calls):
    prefix.write("a/cat.jpg", photos["cat"])
    prefix.scan()
    photo, originals = prefix.photos()["a/cat.jpg"], Originals("c", prefix / "a", 100)
    assert originals.read("c", photo) == photos["cat"] and photo.id.startswith(originals.id_prefix("c"))
    assert pickle.loads(pickle.dumps(source_at(prefix / ""))).read(photo.file.path, 100, "") == photos["cat"]
    prefix.write("a/cat.jpg", photos["dog"])
    assert originals.read("c", photo) is None
    bucket_calls.clear()
    assert [Originals("c", root, 100).read("c", photo) for root in (prefix / "b", "/")] == [None, None]
    assert not bucket_calls


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("AWS_SECRET_ACCESS_KEY", "wrong-secret", "credentials are wrong"),
        ("AWS_ACCESS_KEY_ID", "wrong-key", "credentials are wrong"),
        ("AWS_SECRET_ACCESS_KEY", "", "two keys"),
        ("AWS_ENDPOINT_URL", "user:wrong-secret@127.0.0.1", "AWS_ENDPOINT_URL"),
    ],
)
def test_wrong_settings_change_nothing_and_are_not_quoted(
    prefix, photos, monkeypatch, variable, value, message
):
    prefix.write("cat.jpg", photos["cat"])
    prefix.scan()
    monkeypatch.setenv(variable, value)
    with pytest.raises(ServiceError, match=message) as failure:
        prefix.index()
    assert not any(text in str(failure.value) for text in ("wrong-", "127.0.0.1"))
    assert not prefix.photos()["cat.jpg"].missing


def test_an_empty_prefix_or_a_wrong_bucket_prunes_nothing(prefix, photos):
    prefix.write("cat.jpg", photos["cat"])
    prefix.scan()
    prefix.delete("cat.jpg")
    with pytest.raises(InvalidRequest, match="no pictures under s3://"):
        prefix.index()
    with pytest.raises(ServiceError, match="no such bucket"):
        prefix.index(f"{prefix.bucket.url}x")
    with pytest.raises(StartupError, match="with no host or password"):
        prefix.index("s3://key:secret@bucket")
    assert not prefix.photos()["cat.jpg"].missing


@given(st.lists(st.sampled_from(["", ".", "..", "a", "\\", "\n", "\ufffd2F", "\ufffd2E", "猫"]), min_size=1))
def test_every_key_has_an_id_of_its_own(names):
    url = "s3://bucket/" + "/".join(names)
    assert path_of(check_id(file_id(url))) == url
    assert is_below(file_id(f"{url}/1.jpg"), file_id(url)) and not is_below(file_id(url), file_id("/"))


class StandIn(BaseHTTPRequestHandler):
    """This does what Amazon's S3 can and SeaweedFS cannot: it keeps odd keys, and fails on demand."""

    def do_GET(self):
        server, key = self.server, unquote(self.path.partition("?")[0]).removeprefix("/bucket/")
        fault = server.faults[key].pop(0) if server.faults.get(key) else None
        server.is_down |= fault == "down"
        if server.is_down:
            return
        body = self._listing() if "list-type" in self.path else server.objects[key]
        status = {None: 200, "cut": 200, "InternalError": 500}.get(fault, 403)
        body = body if status == 200 else f"<Error><Code>{fault}</Code></Error>".encode()
        self.send_response_only(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:100] if fault == "cut" else body)

    def _listing(self):
        entries = "".join(
            f"<Contents><Key>{quote(key)}</Key><Size>{len(data)}</Size><ETag>{hashlib.md5(data).hexdigest()}"
            "</ETag><LastModified>2020-01-02T03:04:05Z</LastModified></Contents>"
            for key, data in self.server.objects.items()
        )
        return f"<ListBucketResult><EncodingType>url</EncodingType>{entries}</ListBucketResult>".encode()


@pytest.fixture
def stand_in(prefix, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.objects, server.faults, server.is_down = {}, {}, False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        prefix.bucket.url = "s3://bucket"
        yield server
        server.shutdown()


def test_keys_that_a_file_system_would_merge_are_photos_of_their_own(prefix, stand_in, photos):
    names = ["a/1.jpg", "a//1.jpg", "a/./1.jpg", "a/../1.jpg", "/1.jpg", "1.jpg", "1.jpg/1.jpg", "a\\1.jpg"]
    stand_in.objects = {f"photos/{name}": data for name, data in zip(names, photos.values(), strict=False)}
    prefix.scan()
    stored = {photo.metadata["path"]: photo.content_hash for photo in listed(prefix.store)}
    wanted = {
        f"s3://bucket/{key}": hashlib.sha256(data).hexdigest() for key, data in stand_in.objects.items()
    }
    assert stored == wanted and prefix.downloads(prune=True) == []
    del stand_in.objects["photos/a//1.jpg"]
    assert list(map(path_of, prefix.scan(prune=True).removed)) == ["s3://bucket/photos/a//1.jpg"]


def test_an_object_that_cannot_be_read_is_listed_and_stops_no_other(prefix, stand_in, photos):
    faults = {"cat": "InvalidObjectState", "dog": "AccessDenied", "car": "cut", "broken": "InternalError"}
    for name, fault in faults.items():
        stand_in.objects[f"photos/{name}.jpg"] = photos.get(name, b"?")
        stand_in.faults[f"photos/{name}.jpg"] = [fault]
    causes = prefix.scan().unreadable()
    assert prefix.photos().keys() == {"car.jpg"} and "InternalError" in causes[prefix / "broken.jpg"]
    assert "archived" in causes[prefix / "cat.jpg"] and "do not allow" in causes[prefix / "dog.jpg"]
    prefix.scan()
    assert prefix.photos().keys() == {"car.jpg", "cat.jpg", "dog.jpg"}


def test_a_sidecar_is_read_once_it_has_been_restored(prefix, stand_in, photos):
    stand_in.objects = {"photos/a.jpg": photos["cat"], "photos/a.jpg.json": SIDECAR % b"Miso"}
    stand_in.faults["photos/a.jpg.json"] = ["InvalidObjectState"]
    assert prefix.scan().tally.indexed == 1 and prefix.photos()["a.jpg"].description is None
    assert +prefix.scan().outcomes == {"updated": 1} and prefix.photos()["a.jpg"].description == "Miso"
    assert prefix.downloads() == []


def test_an_endpoint_that_stops_midway_ends_the_scan_before_it_prunes(prefix, stand_in, photos, caplog):
    stand_in.objects = {"photos/cat.jpg": photos["cat"]}
    prefix.scan()
    prefix.say("cat.jpg", "Miso")
    stand_in.objects = {"photos/miso.jpg": tagged(photos["cat"], Artist="Robin")}
    stand_in.faults["photos/miso.jpg"] = ["down"]
    with pytest.raises(ServiceError, match="endpoint is down") as failure:
        prefix.index()
    assert prefix.texts() == {"cat.jpg": "Miso"} and "127.0.0.1" not in f"{failure.value}{caplog.text}"
    stand_in.is_down = False
    prefix.scan(prune=True)
    assert prefix.texts() == {"miso.jpg": "Miso"}
