"""The benchmarks and the tests start real Redis, PostgreSQL and SeaweedFS servers from here."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg
import redis

POSTGRES_VARIABLE = "SCENEWISE_TEST_POSTGRES"
"""This variable names the bin folder of a PostgreSQL that has pgvector."""
SEAWEEDFS_VARIABLE = "SCENEWISE_TEST_SEAWEEDFS"
"""This variable names the folder that holds `weed`."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class RedisServer:
    """A real redis-server on a socket of its own."""

    def __init__(self, folder: Path) -> None:
        self._socket = folder / "redis.sock"
        self.url = f"unix://{self._socket}"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self) -> None:
        options = ["--port", "0", "--unixsocket", self._socket.name, "--save", ""]
        self.process = subprocess.Popen(
            ["redis-server", *options], cwd=self._socket.parent, stdout=subprocess.DEVNULL
        )
        deadline = time.monotonic() + 10
        while True:  # The socket's file appears a moment before Redis listens on it.
            with socket.socket(socket.AF_UNIX) as probe:
                if not probe.connect_ex(str(self._socket)):
                    return
            assert time.monotonic() < deadline, "redis-server did not start"
            time.sleep(0.01)

    def stop(self) -> None:
        self.client.close()
        self.process.kill()
        self.process.wait()
        self._socket.unlink(missing_ok=True)


class MilvusServer:
    """Milvus Lite's gRPC server, on a free loopback port."""

    def __init__(self, folder: Path) -> None:
        self.data_dir, self._port = folder / "milvus", free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.start()

    def start(self) -> None:
        options = ["--data-dir", self.data_dir, "--host", "127.0.0.1", "--port", str(self._port)]
        command = [sys.executable, "-m", "milvus_lite", "server", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        deadline = time.monotonic() + 60
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self._port)):
                    return
            assert self.process.poll() is None and time.monotonic() < deadline, "Milvus Lite did not start"
            time.sleep(0.05)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class PostgresServer:
    """A real PostgreSQL with pgvector, on a free loopback port."""

    def __init__(self, programs: Path, folder: Path, syncs: bool) -> None:
        self.programs, self._folder, self._syncs = programs, folder, syncs
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self._port = free_port()
        password = secrets.token_hex()
        (folder / "password").write_text(password)
        self._address = f"postgresql://scenewise:{password}@127.0.0.1:{self._port}"
        options = ["-U", "scenewise", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale"]
        assert self._run("initdb", "-D", "data", "--no-sync", *options).wait() == 0, self._log()
        self.start()

    def start(self) -> None:
        # -F turns syncing off. A killed process loses nothing by it, and recovery would sync every file.
        options = ["-h", "127.0.0.1", "-p", str(self._port), "-k", "", *([] if self._syncs else ["-F"])]
        self.process = self._run("postgres", "-D", "data", *options)
        deadline = time.monotonic() + 60
        while True:
            try:
                return psycopg.connect(f"{self._address}/postgres").close()
            except psycopg.OperationalError:
                assert self.process.poll() is None and time.monotonic() < deadline, self._log()
                time.sleep(0.05)

    def stop(self) -> None:
        """Stop with no checkpoint, so that the next start recovers as it would from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Stop every process with SIGSTOP. The kernel goes on accepting connections and packets."""
        (main := psutil.Process(self.process.pid)).suspend()
        stopped = [main, *main.children()]
        try:
            for process in stopped:
                process.suspend()
            yield
        finally:
            for process in stopped:
                process.resume()

    def execute(self, statement: str) -> None:
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options: str = "") -> str:
        """Create a database, and return its URL."""
        name = f"test_{secrets.token_hex(8)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return f"{self._address}/{name}"

    def _run(self, program: str, *arguments: str) -> subprocess.Popen:
        with (self._folder / "log").open("a") as log:
            command = [self.programs / program, *arguments]
            return subprocess.Popen(command, cwd=self._folder, user=self.user, stdout=log, stderr=log)

    def _log(self) -> str:
        return (self._folder / "log").read_text()


class SeaweedServer:
    """A real SeaweedFS, on free loopback ports. `environment` holds the variables that lead to its S3."""

    def __init__(self, programs: Path, folder: Path) -> None:
        from botocore.session import Session

        key, secret = secrets.token_hex(10), secrets.token_hex(20)
        admin = {
            "name": "admin",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [admin]}))
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        with ExitStack() as probes:
            sockets = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
            ports = {name: probe.getsockname()[1] for name, probe in zip(names, sockets, strict=True)}
        options = ports | {
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
            **{f"{part}.localSocket": folder / f"{part}.sock" for part in ("filer", "s3")},
            "dir": folder,
            "master.telemetry": "false",
            "master.electionTimeout": "100ms",
            "master.heartbeatInterval": "30ms",
            "master.volumeSizeLimitMB": 1000,
            "volume.max": 20,
            "volume.minFreeSpace": 0,
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [
            programs / "weed",
            "server",
            "-s3",
            *(f"-{name}={value}" for name, value in options.items()),
        ]
        with (folder / "log").open("w") as log:
            one_volume = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
            self.process = subprocess.Popen(command, cwd=folder, env=one_volume, stdout=log, stderr=log)
        self._ports, self.port, self._log = ports.values(), ports["s3.port"], folder / "log"
        endpoint = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        keys = {"aws_access_key_id": key, "aws_secret_access_key": secret}
        self.client = Session().create_client("s3", "us-east-1", endpoint_url=endpoint, **keys)

    def wait(self) -> None:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return
            assert self.process.poll() is None and time.monotonic() < deadline, self._log.read_text()
            time.sleep(0.05)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for port in self._ports:  # No option moves these sockets.
            for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                path.unlink()


class NewBucket:
    """The server's one bucket, emptied. A new SeaweedFS waits 15 seconds before it makes a second volume."""

    def __init__(self, server: SeaweedServer) -> None:
        self.client, self.env, self.name = server.client, server.environment, "pictures"
        self.url = f"s3://{self.name}"
        if not self.client.list_buckets().get("Buckets"):
            self.client.create_bucket(Bucket=self.name)
            self.put("first", b"first")  # Several writes at once would fail while the volume is being made.
        while listed := self.client.list_objects_v2(Bucket=self.name).get("Contents"):
            keys = [{"Key": one["Key"]} for one in listed]
            assert not self.client.delete_objects(Bucket=self.name, Delete={"Objects": keys}).get("Errors")

    def put(self, key: str, data: bytes) -> None:
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key: str) -> bytes:
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key: str) -> None:
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [one["Key"] for page in pages for one in page.get("Contents", ())]


@contextmanager
def running_seaweedfs() -> Iterator[SeaweedServer]:
    with tempfile.TemporaryDirectory() as folder:
        server = SeaweedServer(Path(os.environ[SEAWEEDFS_VARIABLE]).absolute(), Path(folder))
        try:
            server.wait()
            yield server
        finally:
            server.stop()


@contextmanager
def running_redis() -> Iterator[RedisServer]:
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        server = RedisServer(Path(folder))
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def running_milvus() -> Iterator[MilvusServer]:
    with tempfile.TemporaryDirectory() as folder:
        server = MilvusServer(Path(folder))
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def running_postgres(*, syncs: bool = False) -> Iterator[PostgresServer]:
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users.
        server = PostgresServer(Path(os.environ[POSTGRES_VARIABLE]).absolute(), Path(folder), syncs)
        try:
            yield server
        finally:
            server.stop()


def each_database() -> Iterator[tuple[str, str]]:
    """Yield the name and URL of an empty database of each kind. SQLite's URL is "", for the data folder."""
    yield "SQLite", ""
    if not os.environ.get(POSTGRES_VARIABLE):
        print(f"PostgreSQL is left out: {POSTGRES_VARIABLE} is not set.")
        return
    with running_postgres() as server:
        yield "PostgreSQL", server.new_database()
