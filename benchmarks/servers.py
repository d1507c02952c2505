"""scenewise and Infinity run as processes on loopback, and these classes send the timed requests."""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil
import urllib3
from numpy.typing import NDArray

from benchmarks.backing import free_port
from scenewise_models.backbone.sizes import TEXT_LENGTH

START_SECONDS = 1200
MOST_CLIENTS = 128
CHECKOUT_PROGRAM = (sys.executable, "-m", "scenewise")


class Refused(Exception):
    def __init__(self, reply: urllib3.BaseHTTPResponse) -> None:
        super().__init__(reply.status, reply.data[:500])
        self.reply = reply


class Server:
    """The server is ready inside a `with` block, and is stopped after it. `command` is given a `--port`."""

    ready_seconds: float

    def __init__(self, command: Sequence[object], variables: Mapping[str, str], ready_path: str) -> None:
        port = free_port()
        self._command = [str(part) for part in (*command, "--host", "127.0.0.1", "--port", port)]
        self._variables, self._ready_path = variables, ready_path
        self.url = f"http://127.0.0.1:{port}"
        self._pool = self._new_pool()

    def __enter__(self) -> Self:
        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            self.process = psutil.Popen(
                self._command, env={**os.environ, **self._variables}, stdout=log, stderr=subprocess.STDOUT
            )
            try:
                while not self._is_ready():
                    if self.process.poll() is not None or time.perf_counter() - start > START_SECONDS:
                        log.seek(0)
                        raise SystemExit(f"{' '.join(self._command)} did not start:\n{log.read()[-3000:]}")
                    time.sleep(0.05)
            except BaseException:
                self.__exit__()
                raise
            self.ready_seconds = time.perf_counter() - start
        return self

    def __exit__(self, *_: object) -> None:
        self.close_connections()
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
            self.process.resume()
        self.process.wait()

    def send(self, method: str, path: str, **arguments: Any) -> urllib3.BaseHTTPResponse:
        reply = self._pool.request(method, path, **arguments)
        if reply.status != 200:
            raise Refused(reply)
        return reply

    def request(self, method: str, path: str, **arguments: Any) -> Any:
        return self.send(method, path, **arguments).json()

    def close_connections(self) -> None:
        self._pool.close()
        self._pool = self._new_pool()

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        """The clients share the cores with the server, and urllib3 takes far less of them than httpx."""
        return urllib3.connection_from_url(self.url, maxsize=MOST_CLIENTS, timeout=300, retries=False)

    def _is_ready(self) -> bool:
        with suppress(Refused, urllib3.exceptions.HTTPError):
            self.send("GET", self._ready_path)
            return True
        return False

    def _embed(self, path: str, **body: str) -> NDArray[np.float32]:
        return np.array(self.request("POST", path, json=body)["data"][0]["embedding"], np.float32)


def _data_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


class Scenewise(Server):
    """Other SCENEWISE_* variables, such as the precision or the device, pass through."""

    def __init__(
        self,
        data_dir: Path,
        *arguments: object,
        program: Sequence[object] = CHECKOUT_PROGRAM,
        cache_mb: int = 0,
        redis_url: str = "",
        database_url: str = "",
    ) -> None:
        command = [*program, "serve", *arguments, "--data-dir", data_dir, "--cache-mb", cache_mb]
        chosen = {"API_KEYS": "", "REDIS_URL": redis_url, "DATABASE_URL": database_url}
        super().__init__(command, {f"SCENEWISE_{name}": value for name, value in chosen.items()}, "/readyz")

    def status(self) -> dict[str, Any]:
        return self.request("GET", "/v1/status")

    def finish_background_work(self) -> None:
        while any(work["running"] for work in self.status()["background"]):
            time.sleep(0.1)

    def add(self, photo: bytes, collection: str = "added") -> dict[str, Any]:
        """Add under a new id, because the server would skip a photo that it already has under the same id."""
        form = {"image": ("photo", photo), "id": uuid.uuid4().hex}
        return self.request("POST", f"/v1/collections/{collection}/images", fields=form)

    def caption(self, photo: bytes, **options: str) -> str:
        return self.request("POST", "/v1/captions", fields={"image": ("photo", photo), **options})["caption"]

    def search(self, collection: str, query: str, **options: object) -> list[str]:
        asked = {"q": query, "limit": 10, **options}
        reply = self.request("GET", f"/v1/collections/{collection}/search", fields=asked)
        return [hit["id"] for hit in reply["results"]]

    def embed_picture(self, jpeg: bytes) -> NDArray[np.float32]:
        return self.embed_text(_data_uri(jpeg))

    def embed_text(self, text: str) -> NDArray[np.float32]:
        return self._embed("/v1/embeddings", model="scenewise", input=text)


class Infinity(Server):
    """Infinity runs on torch, its only engine for pictures. Its warm-up and its telemetry are turned off."""

    def __init__(self, program: Path, model: Path, dtype: str) -> None:
        command = [program, "v2", "--model-id", model, "--served-model-name", "siglip", "--device", "cpu"]
        command += ["--engine", "torch", "--batch-size", "8", "--no-model-warmup", "--no-bettertransformer"]
        command += ["--dtype", dtype]
        variables = {"DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "INFINITY_HOME": str(model / "home")}
        super().__init__(command, variables, "/health")

    def embed_picture(self, jpeg: bytes) -> NDArray[np.float32]:
        return self._embed("/embeddings", model="siglip", modality="image", input=_data_uri(jpeg))

    def embed_text(self, text: str) -> NDArray[np.float32]:
        """Infinity does not pad to the length that SigLIP needs, so the padding is sent as text."""
        return self._embed("/embeddings", model="siglip", input=f"{text.lower()}<eos>{'<pad>' * TEXT_LENGTH}")

    @contextmanager
    def awake(self) -> Iterator[None]:
        """Infinity polls its queues when idle, so it is suspended while other systems are measured."""
        self.process.resume()
        try:
            yield
        finally:
            self.sleep()

    def sleep(self) -> None:
        self.close_connections()  # On waking, it would close them as idle while they are in use.
        self.process.suspend()


def write_infinity_model(backbone: Path, folder: Path) -> Path:
    """Link the backbone's files, with the settings that Infinity needs to give right text vectors."""
    changes: dict[str, dict[str, Any]] = {
        "config.json": {"architectures": ["SiglipModel"], "max_length": TEXT_LENGTH},
        "tokenizer_config.json": {"add_eos_token": False},
    }
    folder.mkdir()
    for path in backbone.iterdir():
        if path.name in changes:
            (folder / path.name).write_text(json.dumps(json.loads(path.read_text()) | changes[path.name]))
        else:
            (folder / path.name).symlink_to(path.resolve())
    return folder
