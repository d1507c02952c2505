"""Fixtures that tests/ and api_tests/ share. docs/testing.md says what each kind of test needs."""

import json
import os
import re
import shutil
import tarfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest
from benchmarks.backing import (
    POSTGRES_VARIABLE,
    SEAWEEDFS_VARIABLE,
    NewBucket,
    running_milvus,
    running_postgres,
    running_redis,
    running_seaweedfs,
)
from hypothesis import settings
from PIL import Image

import scenewise_models  # noqa: F401  This turns telemetry off before a test can import ONNX Runtime.
from scenewise.storage import bucket as buckets
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

ROOT = Path(__file__).parent
LONGEST_GROUPS = ("firefox", "chromium", "test_install", "test_ray", "test_upgrade", "test_finetune_command")
LONGEST_GROUPS += ("test_first_start", "test_train_command", "test_gpu_check", "test_milvus")
"""These start first, so that no process is left with a long one when the others have ended."""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--allowed-skips", metavar="REGEX", help="fail if a test is skipped for any other reason"
    )


def pytest_configure(config):
    if config.getoption("numprocesses"):
        # The processes fill the cores already, and torch's threads would spin while they wait for each other.
        os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """One process runs all the tests of a file, or of a browser, so that they share what is slow to start."""

    def group(item):
        browser = item.callspec.params.get("browser") if hasattr(item, "callspec") else None
        return browser or item.path.stem

    def turn(item):
        if group(item) in LONGEST_GROUPS:
            return LONGEST_GROUPS.index(group(item))
        return len(LONGEST_GROUPS) + ("api_tests" not in item.path.parts)

    # The tests that both indexes share run on Milvus with PostgreSQL alone, which saves half a minute.
    spared = {"open_replica": "milvus", "database_url": "sqlite"}.items()
    items[:] = [
        one for one in items if not (hasattr(one, "callspec") and spared <= one.callspec.params.items())
    ]
    if hasattr(config, "workerinput"):
        items.sort(key=turn)
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group(item)))


def pytest_sessionfinish(session):
    if (allowed := session.config.getoption("allowed_skips")) is None:
        return
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    for report in terminal.stats.get("skipped", []):
        if not re.search(allowed, reason := report.longrepr[2]):
            terminal.write_line(f"\nUnexpected skip of {report.nodeid}. {reason}", red=True)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def photos_dir():
    """Twenty real photos, as an image folder that `finetune` and `evaluate` can read."""
    return ROOT / "tests" / "photos"


@pytest.fixture(scope="session")
def photo_labels(photos_dir):
    """Each photo's row of metadata.jsonl, by its name. A row has the captions as `text`, and `objects`."""
    rows = map(json.loads, (photos_dir / "metadata.jsonl").read_text().splitlines())
    return {Path(row["file_name"]).stem: row for row in rows}


@pytest.fixture(scope="session")
def photos(photos_dir, photo_labels):
    """Each photo's JPEG file, by its name, such as `cat` or `car`."""
    return {name: (photos_dir / row["file_name"]).read_bytes() for name, row in photo_labels.items()}


@pytest.fixture(scope="session")
def small_data_dir(photos_dir, photo_labels, tmp_path_factory):
    """A data folder in COCO's layout. Every split holds the same photos, which are those that have boxes."""
    root, images, captions, boxes = tmp_path_factory.mktemp("data"), [], [], []
    rows = [row for row in photo_labels.values() if row["objects"]]
    names = sorted({thing["name"] for row in rows for thing in row["objects"]})
    for number, row in enumerate(rows, 1):
        width, height = Image.open(photos_dir / row["file_name"]).size
        images.append({"id": number, "file_name": row["file_name"], "width": width, "height": height})
        captions += [{"image_id": number, "caption": text} for text in row["text"]]
        for thing in row["objects"]:
            x1, y1, x2, y2 = thing["box"]
            box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": 0}
            boxes.append({"image_id": number, "category_id": names.index(thing["name"]) + 1, **box})
    shared = {"images": images, "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)]}
    (root / "coco/annotations").mkdir(parents=True)
    for split in ("train", "val", "test"):
        (root / "coco" / split).mkdir()
        for row in rows:
            shutil.copy(photos_dir / row["file_name"], root / "coco" / split)
        for kind, notes in (("captions", captions), ("instances", boxes)):
            content = shared | {"annotations": [{"id": n, **note} for n, note in enumerate(notes, 1)]}
            (root / f"coco/annotations/{kind}_{split}.json").write_text(json.dumps(content))
    return root


@pytest.fixture(scope="session")
def shared_data():
    """The data that lies outside the repository: in SCENEWISE_TEST_DATA, or in ../shared/data."""
    folder = Path(os.environ.get("SCENEWISE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(
            "needs the data sets: set SCENEWISE_TEST_DATA to their folder, as docs/testing.md describes"
        )
    return folder


@pytest.fixture(scope="session")
def open_dir(shared_data, tmp_path_factory):
    """The `open` sets, which hold pictures unlike COCO's."""
    target = tmp_path_factory.mktemp("open")
    with tarfile.open(shared_data / "open-world.tar.gz") as archive:
        archive.extractall(target, filter="data")
    return target / "open"


@pytest.fixture
def redis_server():
    if not shutil.which("redis-server"):
        pytest.skip("needs Redis: install redis-server")
    with running_redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    if not os.environ.get(POSTGRES_VARIABLE):
        pytest.skip(
            f"needs PostgreSQL: install it with pgvector, and set {POSTGRES_VARIABLE} to its bin folder"
        )
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def seaweedfs_server():
    if not os.environ.get(SEAWEEDFS_VARIABLE):
        pytest.skip(f"needs SeaweedFS: install it, and set {SEAWEEDFS_VARIABLE} to the folder of `weed`")
    with running_seaweedfs() as server:
        yield server


@pytest.fixture
def bucket(seaweedfs_server, monkeypatch):
    """An empty bucket. AWS's variables lead to it, in this process and in those that it starts."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    no_files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull)
    for name, value in (seaweedfs_server.environment | no_files).items():
        monkeypatch.setenv(name, value)
    return NewBucket(seaweedfs_server)


@pytest.fixture(scope="session")
def milvus_server():
    with running_milvus() as server:
        yield server


@pytest.fixture
def bucket_calls(monkeypatch):
    """A list that gains the name and the key of each call that this process's scenewise makes to a bucket."""
    calls, new_client = [], buckets._new_client

    def note(params, model, **_):
        calls.append((model.name, params.get("Key")))

    def noting_client():
        (client := new_client()).meta.events.register("provide-client-params.s3", note)
        return client

    monkeypatch.setattr(buckets, "_new_client", noting_client)
    return calls


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty database. A test that uses it runs once on each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/scenewise.db"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def database(database_url, tmp_path):
    with closing(Database(tmp_path, database_url)) as database:
        yield database


@pytest.fixture
def store(database):
    return Store(database)


@pytest.fixture
def open_on_milvus(database, milvus_server, monkeypatch):
    """Opens stores that copy only when told to, and that leave to Milvus even the smallest set of photos."""
    monkeypatch.setattr("scenewise.storage.search.unlisted.MOST_LISTED", 0)
    monkeypatch.setattr("scenewise.storage.search.milvus.search.MOST_SCORED", 0)
    monkeypatch.setattr("scenewise.storage.search.milvus.copier.Copier.start", lambda _: None)
    with ExitStack() as opened:

        def open_on_milvus(url=milvus_server.url):
            opened.callback((store := Store(database, url)).index.close)
            return store

        yield open_on_milvus


@pytest.fixture(params=["memory", "milvus"])
def open_replica(request, database):
    """Opens stores on each kind of index. Milvus is brought up to date before each search."""
    if request.param == "memory":
        return partial(Store, database)
    open_on_milvus = request.getfixturevalue("open_on_milvus")

    def open_replica():
        store = open_on_milvus()

        def search(*arguments):
            while store.index.copier.run_round():
                pass
            return store.index.search(*arguments)

        store.search = search
        return store

    return open_replica
