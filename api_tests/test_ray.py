"""`scenewise index --ray`, on a real cluster of two nodes."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import psutil
import pyarrow.parquet as pq
import pytest
from benchmarks.ray_nodes import ENVIRONMENT, running_ray
from benchmarks.text_pictures import banner, saved
from benchmarks.workload import repeated
from PIL import Image

from scenewise.domain.files import file_id
from scenewise.domain.photos import Edit
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

TRAPS = """
import os, signal, sys, time

def on_open(event, arguments):
    if event == "open" and (path := str(arguments[0])).endswith("/poison.jpg"):
        os.kill(os.getpid(), signal.SIGKILL)
    if event == "open" and path.endswith("/held.jpg") and os.path.exists(gate := path + ".gate"):
        with open(gate, "w") as file:
            file.write(str(os.getpid()))
        while os.path.exists(gate):
            time.sleep(0.02)

if "default_worker" in "".join(sys.orig_argv):
    sys.addaudithook(on_open)
"""
"""A worker dies when it opens poison.jpg, as if a decoder crashed, and waits at held.jpg to be killed."""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    (traps := tmp_path_factory.mktemp("traps") / "sitecustomize.py").write_text(TRAPS)
    with running_ray(PYTHONPATH=os.pathsep.join([str(traps.parent), *filter(None, sys.path)])) as cluster:
        cluster.add_node()
        cluster.add_node()
        yield cluster


@contextmanager
def indexing(*arguments, **variables):
    command = [sys.executable, "-m", "scenewise", "index", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | ENVIRONMENT | variables, **streams) as driver:
        try:
            yield driver
        finally:
            driver.kill()


def finished(driver, status=0):
    out, errors = driver.communicate(timeout=900)
    assert driver.returncode == status and "Traceback" not in errors, errors
    return out, errors


def index(*arguments, status=0, **variables):
    with indexing(*arguments, **variables) as driver:
        return finished(driver, status)


@contextmanager
def store_at(file):
    with closing(Database(file.parent, f"sqlite:///{file}")) as database:
        yield Store(database)


def contents(store):
    search_id = store.collection("photos").search_id
    photos = store.page("photos", "id", 1000).images
    pictures = [
        (store.vector("photos", search_id, photo.id).tobytes(), store.preview("photos", photo.id))
        for photo in photos
    ]
    aside = [(one.id, one.caption) for one in store.records.set_aside("photos", 100, None).set_aside]
    return photos, pictures, aside, store.records.files("photos", 100, None, excluded=True).files


@pytest.fixture
def gated(tmp_path, photos):
    """A folder of 12 pictures. The last is held.jpg, which a worker reaches after others of its batch."""
    (root := tmp_path / "pictures").mkdir()
    for number, name in enumerate([*(f"a{number:02}" for number in range(11)), "held"]):
        (root / f"{name}.jpg").write_bytes(repeated([photos["cat"], photos["dog"]], number))
    (root / "held.jpg.gate").touch()
    return root


def held_worker(root, driver):
    deadline = time.monotonic() + 600
    while not (pid := (root / "held.jpg.gate").read_text()):
        assert driver.poll() is None and time.monotonic() < deadline, driver.stderr.read()
        time.sleep(0.02)
    return int(pid)


def test_scans_on_ray_give_what_plain_ones_do(cluster, tmp_path, photos):
    def scan_both():
        flags = root, "--prune", "--batch-size", 1  # A batch's size changes the last digits of a product.
        plain = index(*flags, "--database-url", f"sqlite:///{files[0]}", "--threads", 1)
        on_ray = index(*flags, "--database-url", f"sqlite:///{files[1]}", "--ray", cluster.address)
        with store_at(files[0]) as expected, store_at(files[1]) as found:
            assert contents(found) == contents(expected) and on_ray[0] == plain[0]
            return *on_ray, {photo.id.rpartition("/")[2]: photo for photo in contents(found)[0]}

    root, files = tmp_path / "Été", [tmp_path / "plain.db", tmp_path / "ray.db"]
    root.mkdir()
    for name in ("cat", "dog", "car", "owl", "cup", "fish"):
        (root / f"{name}.jpg").write_bytes(photos[name])
    (root / "banner.png").write_bytes(saved(banner()))
    (root / "page.jpg").write_text("<html>404</html>")
    (root / "cat.jpg.json").write_text(json.dumps({"title": "cat.jpg", "description": "Mia at home"}))
    out, errors, stored = scan_both()
    assert out == "7 added, 1 unreadable\n" and f"{root}/page.jpg: " in errors and "8/8" in errors
    assert "Summer sale" in stored["banner.png"].text and "Summer sale" in stored["banner.png"].caption
    assert stored["cat.jpg"].description == "Mia at home"

    for file in files:
        with store_at(file) as store:
            for name in ("cat", "dog", "car", "owl"):
                store.edit("photos", file_id(f"{root}/{name}.jpg"), Edit(caption=f"our {name}"))
            store.delete("photos", file_id(f"{root}/cup.jpg"))
    (root / "dog.jpg").rename(root / "rex.jpg")
    Image.open(root / "car.jpg").save(root / "car.png")
    (root / "car.jpg").unlink()
    (root / "owl.jpg").write_bytes(photos["bird"])
    (root / "cup.jpg").write_bytes(repeated([photos["cup"]], 1))
    (root / "cat.jpg.json").unlink()
    _, errors, stored = scan_both()
    edited = {name: photo.caption for name, photo in stored.items() if photo.caption_edited}
    assert edited == {"cat.jpg": "our cat", "rex.jpg": "our dog", "car.png": "our car"}
    assert "cup.jpg" not in stored and not stored["cat.jpg"].description and "set aside: 1" in errors


def test_a_killed_worker_loses_and_doubles_no_row(cluster, gated, tmp_path):
    with indexing(gated, "--ray", cluster.address, "--parquet", tmp_path / "rows") as driver:
        worker = held_worker(gated, driver)
        for process in cluster.processes():
            with suppress(psutil.NoSuchProcess):
                ends = [end for one in process.net_connections() for end in (one.laddr, one.raddr) if end]
                assert {end.ip.removeprefix("::ffff:") for end in ends} <= {"127.0.0.1", "::1"}, process
        os.kill(worker, signal.SIGKILL)
        (gated / "held.jpg.gate").unlink()
        assert finished(driver)[0] == "12 added\n"
    rows = pq.read_table(tmp_path / "rows").sort_by("id").to_pylist()
    assert [row["path"] for row in rows] == sorted(map(str, gated.iterdir()))
    assert all(("cat", "dog")[number % 2] in str(row["tags"]) for number, row in enumerate(rows))


def test_a_killed_driver_resumes_and_a_file_that_kills_workers_is_listed(
    cluster, gated, postgres_server, photos, tmp_path
):
    url = postgres_server.new_database()
    arguments = gated, "--ray", cluster.address, "--database-url", url
    with closing(Database(tmp_path, url)) as database:
        with indexing(*arguments) as driver:
            worker = psutil.Process(held_worker(gated, driver))
            driver.send_signal(signal.SIGSTOP)  # What is stored from now on is the workers' own doing.
            neighbour = hashlib.sha256((gated / "a10.jpg").read_bytes()).hexdigest()
            while not Store(database).with_content("photos", neighbour):
                assert worker.is_running()
                time.sleep(0.05)
        worker.wait(120)
        (gated / "held.jpg.gate").unlink()
        (gated / "poison.jpg").write_bytes(photos["owl"])
        before = Store(database).collection("photos").count
        out, errors = index(*arguments)
        stored = [photo.metadata["path"] for photo in Store(database).page("photos", "id", 100).images]
    assert out == f"{12 - before} added, {before} unchanged, 1 unreadable\n"
    assert f"{gated}/poison.jpg: Each worker that tried this file died" in errors
    assert stored == sorted(str(path) for path in gated.iterdir() if path.name != "poison.jpg")
    password = url.partition("@")[0].rpartition(":")[2]
    logs = [path.read_text(errors="replace") for path in cluster.folder.rglob("*") if path.is_file()]
    assert len(logs) > 10 and not any(password in text for text in [*logs, errors])


def test_a_node_that_lacks_scenewise_is_named(cluster, tmp_path, photos_dir):
    (tmp_path / "scenewise.py").write_text("raise ModuleNotFoundError('No module named scenewise')")
    job = json.dumps({"runtime_env": {"env_vars": {"PYTHONPATH": str(tmp_path)}}})
    arguments = photos_dir, "--ray", cluster.address, "--parquet", tmp_path / "rows"
    _, errors = index(*arguments, status=1, RAY_JOB_CONFIG_JSON_ENV_VAR=job)
    assert f"A worker on {os.uname().nodename} cannot go on. It lacks scenewise" in errors.splitlines()[-1]
