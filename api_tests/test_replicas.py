"""Two replicas on one PostgreSQL, behind the shipped nginx configuration."""

import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest
from benchmarks.backing import free_port

pytestmark = pytest.mark.skipif(
    not shutil.which("nginx") or sys.platform != "linux", reason="needs nginx on Linux: install nginx-light"
)


class Names(socketserver.BaseRequestHandler):
    """Answers every DNS query with `server.addresses`, as Docker does for a service's name."""

    def handle(self):
        (query, connection), addresses = self.request, list(self.server.addresses)
        header = query[:2] + struct.pack(">5H", 0x8180, 1, len(addresses), 0, 0)
        records = [struct.pack(">3HIH", 0xC00C, 1, 1, 600, 4) + socket.inet_aton(one) for one in addresses]
        connection.sendto(header + query[12:] + b"".join(records), self.client_address)


@pytest.fixture
def names():
    with socketserver.UDPServer(("127.0.0.1", 0), Names) as names:
        names.addresses = ["127.0.0.2", "127.0.0.3"]
        threading.Thread(target=names.serve_forever).start()
        yield names
        names.shutdown()


@pytest.fixture
def ports():
    return {name: free_port() for name in ("nginx", "replica")}


@pytest.fixture
def balancer(ports, names, tmp_path):
    """Only the addresses and the folder of temporary files differ from what is shipped."""
    config = (Path(__file__).parent.parent / "deploy/nginx.conf").read_text()
    for shipped, here in {
        "listen 8080": f"listen 127.0.0.1:{ports['nginx']}",
        "replica:8000": f"replica:{ports['replica']}",
        "resolver 127.0.0.11": f"resolver 127.0.0.1:{names.server_address[1]}",
        "/tmp/": f"{tmp_path}/",
    }.items():
        assert shipped in config
        config = config.replace(shipped, here)
    (tmp_path / "nginx.conf").write_text(config)
    command = [
        "nginx",
        "-c",
        tmp_path / "nginx.conf",
        "-e",
        "stderr",
        "-g",
        "daemon off; master_process off;",
    ]
    with (
        (tmp_path / "nginx.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as nginx,
    ):
        transport = httpx.HTTPTransport(retries=5)  # These wait for nginx to listen; it is never stopped.
        url, headers = f"http://127.0.0.1:{ports['nginx']}", {"Authorization": "Bearer k"}
        with httpx.Client(base_url=url, headers=headers, transport=transport, timeout=120) as client:
            yield client
        nginx.kill()


def test_killing_and_restarting_replicas_under_load_fails_no_request(
    ports, names, balancer, start_server, postgres_server, photos, tmp_path
):
    shared = {"database_url": postgres_server.new_database(), "api_keys": "k", "port": ports["replica"]}
    first, second = (start_server(host=address, **shared) for address in names.addresses)
    first.wait_for(), second.wait_for()
    done, numbers, added = threading.Event(), count(), []

    def write():
        photo_id = f"é/{next(numbers)}.jpg"
        form = {"files": {"image": photos["dog"]}, "data": {"id": photo_id}}
        balancer.post("/v1/collections/c/images", **form).raise_for_status()
        added.append(photo_id)
        balancer.get(f"/v1/collections/c/images/{photo_id}").raise_for_status()

    def read():
        assert balancer.get("/v1/collections/c/search?q=dog").raise_for_status().json()["results"]

    def keep_on(step):
        while not done.wait(0.1):
            step()

    def let_some_through():
        wanted = len(added) + 5
        while len(added) < wanted and not any(one.done() for one in load):
            time.sleep(0.02)

    write()
    with ThreadPoolExecutor(4) as clients:
        load = [clients.submit(keep_on, step) for step in (write, write, read, read)]
        try:
            let_some_through()
            first.process.kill()
            first.process.wait()
            start_server(host="127.0.0.4", **shared).wait_for()  # A new container has a new address.
            names.addresses[0], deadline = "127.0.0.4", time.monotonic() + 30
            while "127.0.0.4" not in (tmp_path / "nginx.log").read_text() and not load[0].done():
                assert time.monotonic() < deadline
                time.sleep(0.05)
            let_some_through()
            second.process.terminate()
            assert second.process.wait(40) == -signal.SIGTERM
            let_some_through()
        finally:
            done.set()
        for client in load:
            client.result()

    stored = balancer.get("/v1/collections/c/images?limit=1000").json()["images"]
    assert sorted(photo["id"] for photo in stored) == sorted(added)
    given, odd = (balancer.get("/healthz", headers={"X-Request-ID": one}) for one in ("Root=1-a.7", '" x'))
    balancer.get("/healthz")  # By its end, the two before it are in the log.
    log = (tmp_path / "nginx.log").read_text()
    assert given.headers["X-Request-ID"] == "Root=1-a.7" and '"request_id":"Root=1-a.7"' in log
    assert f'"request_id":"{odd.headers["X-Request-ID"]}"' in log
    assert '"tries":"502, 200"' in log and "dog" not in log
