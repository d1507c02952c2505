"""Two replicas on one PostgreSQL, behind the shipped nginx configuration."""

import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest
from benchmarks.backing import free_port

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx: install nginx-light")


@pytest.fixture
def ports():
    return {name: free_port() for name in ("nginx", "replica1", "replica2")}


@pytest.fixture
def balancer(ports, tmp_path):
    """Only the addresses and the folder of temporary files differ from what is shipped."""
    config = (Path(__file__).parent.parent / "deploy/nginx.conf").read_text().replace("/tmp/", f"{tmp_path}/")
    for name, shipped in (("nginx", "8080"), ("replica1", "replica1:8000"), ("replica2", "replica2:8000")):
        config = config.replace(shipped, f"127.0.0.1:{ports[name]}")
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
    ports, balancer, start_server, postgres_server, photos, tmp_path
):
    shared = {"database_url": postgres_server.new_database(), "api_keys": "k", "threads": 1}
    first, second = (start_server(port=ports[name], **shared) for name in ("replica1", "replica2"))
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
            start_server(port=ports["replica1"], **shared).wait_for()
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
    log = (tmp_path / "nginx.log").read_text()
    assert '"tries":"502, 200"' in log and "dog" not in log
