"""A first start from nothing, whose download and build are cut short. It copies 1.5 GB from a local hub."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from scenewise_models.backbone import source

pytestmark = pytest.mark.install


class Hub(BaseHTTPRequestHandler):
    """Serves the files of `server.folder`. While `server.cuts`, it hangs up early in the weights."""

    def do_HEAD(self):
        self.begin(self.file().stat().st_size)

    def do_GET(self):
        if "/tree/" in self.path:
            sizes = {name: (self.server.folder / name).stat().st_size for name in source.FILES}
            tree = [{"type": "file", "path": name, "size": sizes[name], "oid": tag(name)} for name in sizes]
            self.begin(len(body := json.dumps(tree).encode()))
            self.wfile.write(body)
        elif "/resolve/" in self.path:
            self.begin(self.file().stat().st_size)
            cut = self.server.cuts and self.file().name == source.WEIGHTS_FILE
            with self.file().open("rb") as file:
                self.connection.sendfile(file, count=1_000_000 if cut else None)
        else:
            self.send_error(404)

    def file(self):
        return self.server.folder / self.path.rpartition("/")[2]

    def begin(self, length):
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.send_header("ETag", tag(self.file().name))
        self.send_header("X-Repo-Commit", source.REVISION)
        self.end_headers()


def tag(name):
    return hashlib.sha1(name.encode()).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.folder, hub.cuts = source.BACKBONE.locate(None), True
        threading.Thread(target=hub.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("SCENEWISE_CACHE_DIR", str(tmp_path / "cache"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "SCENEWISE_BACKBONE_DIR"):
            monkeypatch.delenv(name, raising=False)
        yield hub
        hub.shutdown()


def builder_of(server):
    while "Building the" not in server.log:
        assert server.process.poll() is None, server.log
        time.sleep(0.02)
    [builder] = [one for one in psutil.Process(server.process.pid).children() if "-m" in one.cmdline()]
    return builder


def test_each_cut_is_named_and_the_next_start_works(hub, launch, photos, tmp_path):
    refusal = launch().refusal()
    assert refusal.startswith("scenewise: Could not download") and "SCENEWISE_BACKBONE_DIR" in refusal

    hub.cuts = False
    starved = launch()
    builder_of(starved).kill()
    assert "scenewise: Building the backbone failed" in starved.refusal()

    killed = launch()
    orphan = builder_of(killed)
    orphan.suspend()
    try:
        killed.stop()
        server = launch()
        builder_of(server)
    finally:
        with suppress(psutil.NoSuchProcess):
            orphan.resume()
    assert "cat" in server.wait_for().caption(photos["cat"]).json()["caption"]
    assert server.status()["precision"] == "int8" and not list(tmp_path.glob("cache/*.partial*"))
