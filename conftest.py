"""Fixtures shared by tests/ and api_tests/. The data sets lie outside the repository."""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from benchmarks.backing import POSTGRES_VARIABLE, PostgresServer, RedisServer, running_postgres, running_redis
from filelock import FileLock
from hypothesis import settings

from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

ARCHIVES = ("annotations.tar.xz", "coco-val-test.tar.gz")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of archives: SCENEWISE_TEST_DATA, or ../shared/data beside the repository."""
    folder = Path(os.environ.get("SCENEWISE_TEST_DATA", Path(__file__).parent.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no test data in {folder}; set SCENEWISE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def formats_dir(shared_data: Path) -> Path:
    """Ordinary pictures in less common encodings."""
    return shared_data / "formats"


@pytest.fixture(scope="session")
def data_dir(shared_data: Path) -> Path:
    """Holds coco/val, coco/test, coco/annotations and relations. Unpacked once, then only read."""
    size = sum((shared_data / name).stat().st_size for name in ARCHIVES)
    target = Path(tempfile.gettempdir()) / f"scenewise-test-data-{size}"
    with FileLock(f"{target}.lock"):
        if not (target / "complete").exists():
            for name in ARCHIVES:
                with tarfile.open(shared_data / name) as archive:
                    archive.extractall(target, filter="data")
            (target / "complete").touch()
    return target


@pytest.fixture
def redis_server() -> Iterator[RedisServer]:
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with running_redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[PostgresServer]:
    if not os.environ.get(POSTGRES_VARIABLE):
        pytest.skip(f"set {POSTGRES_VARIABLE} to the bin folder of a PostgreSQL that has pgvector")
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/scenewise.db"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def database(database_url: str, tmp_path: Path) -> Iterator[Database]:
    with closing(Database(tmp_path, database_url)) as database:
        yield database


@pytest.fixture
def store(database: Database) -> Store:
    return Store(database)
