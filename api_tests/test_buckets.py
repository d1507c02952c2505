"""Buckets, through a real server and the commands."""

import hashlib
import json
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
from urllib.parse import quote

import pytest
from benchmarks.text_pictures import notice, saved

from scenewise.domain.files import file_id


def scenewise(*arguments):
    command = [sys.executable, "-m", "scenewise", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def relay(seaweedfs_server):
    """This stands before SeaweedFS, and keeps in `sent` every byte that is sent through it."""

    class Forwarding(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", seaweedfs_server.port)) as target:
                other = {self.request: target, target: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    server.sent += data * (ready is self.request)
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarding) as server:
        server.sent, server.daemon_threads = bytearray(), True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_bucket_is_indexed_and_holds_the_previews_and_the_server_fetches_nothing_else(
    bucket, relay, launch, photos, tmp_path, monkeypatch
):
    def previews():
        return {key for key in bucket.keys() if key.startswith("previews/")}  # noqa: SIM118

    root, data, place = f"{bucket.url}/originals", ("--data-dir", tmp_path / "data"), f"{bucket.url}/previews"
    bucket.put("originals/Été 猫/notice.png", saved(notice("Bicycles may be left in the basement"), "PNG"))
    bucket.put("originals/broken.jpg", b"not a picture")
    first = scenewise("index", f"{root}/", *data, "--preview-url", place)
    assert first.stdout == "1 added, 1 unreadable\n" and f"{root}/broken.jpg: " in first.stderr, first.stderr
    assert f"Its previews are in {place}." in launch().refusal()

    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.server_address[1]}")
        server = launch(preview_url=place).wait_for()
    (hit,) = server.search("photos", "bicycles")
    assert hit["metadata"]["path"] == f"{root}/Été 猫/notice.png" and "left in the basement" in hit["text"]
    bucket.put("originals/cat.jpg", photos["cat"])
    before = previews()
    assert scenewise("index", root, "--url", server.url).stdout == "1 added, 1 unchanged, 1 unreadable\n"
    (key,), cat = previews() - before, quote(file_id(f"{root}/cat.jpg"))
    assert server.http.get(f"/v1/collections/photos/previews/{cat}").content == bucket.get(key)

    # This record is true, so the object would pass for the photo's original.
    bucket.put("originals/named.png", picture := saved(notice("No entry"), "PNG"))
    named = f"{root}/named.png"
    record = {"path": named, "root": root, "stamp": f"{len(picture)}-etag:{hashlib.md5(picture).hexdigest()}"}
    form = {"id": file_id(named), "record": json.dumps(record)}
    assert server.http.post("/v1/collections/photos/files", files={"image": picture}, data=form).is_success
    wait_until(lambda: not server.status()["background"])
    assert server.http.get(f"/v1/collections/photos/originals/{file_id(named)}").status_code == 404
    assert server.http.get(f"/v1/collections/photos/captions/{file_id(named)}").is_success
    assert server.http.post("/v1/collections/photos/images", data={"image": named}).status_code == 400
    assert b"/previews/" in relay.sent and b"originals" not in relay.sent

    assert server.http.delete(f"/v1/collections/photos/images/{cat}").is_success
    server.stop()
    assert scenewise("admit", *data, "--preview-url", place).stdout == f"{root}/cat.jpg\n"
    assert key not in previews() and len(previews()) == 2
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("data/scenewise.db*")) + server.log.encode()
    for secret in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        assert bucket.env[secret].encode() not in kept + first.stderr.encode()
