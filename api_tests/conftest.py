"""Real server processes, with the shipped weights, and real photos to send them."""

import io
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import cycle, islice, starmap
from pathlib import Path

import httpx
import pytest
from PIL import Image

FIRST_START_SECONDS = 1200


class Server:
    """`scenewise serve` on a free loopback port. Keyword arguments become SCENEWISE_* variables.

    `under` is a command that runs the server, such as strace. The models have one thread, since more would
    spin while other tests hold the cores. `threads=""` gives the default.
    """

    def __init__(self, folder: Path, *arguments: Path, under: Sequence = (), **variables: object) -> None:
        self._log = folder / f"{time.monotonic_ns()}.log"
        command = [*under, sys.executable, "-m", "scenewise", "serve", "--data-dir", folder / "data"]
        own = ("REDIS_URL", "DATABASE_URL", "SEARCH_URL", "API_KEYS", "HOST")
        environment = os.environ | {f"SCENEWISE_{name}": "" for name in own}
        variables = {"port": 0, "threads": 1} | variables
        environment |= {f"SCENEWISE_{name.upper()}": str(value) for name, value in variables.items()}
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *arguments], env=environment, stdout=log, stderr=log)
        self.http = httpx.Client(timeout=120, trust_env=False)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait_for(self, event: str = "Ready") -> "Server":
        deadline = time.monotonic() + FIRST_START_SECONDS
        while not (line := re.search(rf"{event} at (http://[\d.:]+)", self.log)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)
        self.url = self.http.base_url = line[1]
        return self

    def refusal(self) -> str:
        assert self.process.wait(120) == 1 and "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    def status(self) -> dict:
        return self.http.get("/v1/status").raise_for_status().json()

    def caption(self, photo: bytes) -> httpx.Response:
        return self.http.post("/v1/captions", files={"image": photo})

    def add(self, collection: str, photo: bytes, **form: str) -> httpx.Response:
        return self.http.post(f"/v1/collections/{collection}/images", files={"image": photo}, data=form)

    def search(self, collection: str, query: str, limit: int = 10) -> list[dict]:
        """Search with the floor turned off."""
        asked = {"q": query, "limit": limit, "min_score": -1}
        reply = self.http.get(f"/v1/collections/{collection}/search", params=asked)
        return reply.raise_for_status().json()["results"]

    def stop(self) -> None:
        self.http.close()
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("server"), batch_size=4, max_body_mb=8, allowed_hosts="photos.test"
    )
    try:
        yield server.wait_for()
    finally:
        server.stop()


@pytest.fixture(scope="module")
def start_server(tmp_path_factory):
    """Starts servers with data folders of their own, which last as long as the test file."""
    servers = []

    def start(*arguments, **variables):
        servers.append(Server(tmp_path_factory.mktemp("server"), *arguments, **variables))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def launch(tmp_path):
    """Starts servers that share one data folder."""
    servers = []

    def launch(*arguments, **variables):
        servers.append(Server(tmp_path, *arguments, **variables))
        return servers[-1]

    yield launch
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def unseen(photos):
    """Returns `count` photos that no test has sent yet, so that no cache holds them. Each is a new crop."""
    numbered = enumerate(cycle(photos.values()))

    def crop(number, photo):
        image = Image.open(io.BytesIO(photo))
        image.crop((1 + number // len(photos), 0, *image.size)).save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    return lambda count: list(starmap(crop, islice(numbered, count)))
