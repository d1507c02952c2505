"""What users stored with the released commit still opens: a data folder, an export and fine-tuned weights.

The tests assert only what users keep. Vectors, scores and the model's own captions may change.
"""

import hashlib
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from scenewise_models.backbone.source import BACKBONE
from scenewise_models.compiling.cache import cache_root
from scenewise_models.manifest import SHIPPED_WEIGHTS

RELEASE, CHECKOUT = "34ccb7c", Path(__file__).parent.parent
DOG, CAR, CUP = "tmp/Pictures/Été 2024/IMG_1.jpg", "tmp/Pictures/IMG_2.jpg", "厨房/1042"
RELEASED, RELEASED_SEARCH, RELEASED_CAPTIONS = (
    CHECKOUT / "tests/released",
    "acae51cc5199fa65",
    "272db975d2323b19",
)


def change_captions(weights):
    manifest = json.loads((weights / "manifest.json").read_text())
    (weights / "manifest.json").write_text(json.dumps(manifest | {"alpha": manifest["alpha"] + 0.01}))


@pytest.fixture
def scenewise(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "scenewise", *arguments, "--data-dir", tmp_path / "data"]
        ran = subprocess.run(command, capture_output=True, encoding="utf-8")
        assert ran.returncode == 0, ran.stderr
        return ran

    return run


@pytest.fixture
def sql(tmp_path):
    def run(statement):
        with closing(sqlite3.connect(tmp_path / "data/scenewise.db", timeout=30)) as connection, connection:
            return connection.execute(statement).fetchall()

    return run


@pytest.fixture
def folder(tmp_path, photos):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/new.jpg").write_bytes(photos["cat"])
    return tmp_path / "folder"


def search(server, collection, **asked):
    reply = server.http.get(f"/v1/collections/{collection}/search", params=asked)
    return [hit["id"] for hit in reply.raise_for_status().json()["results"]]


def wait_for_work(server):
    deadline = time.monotonic() + 120
    while any(one["running"] for one in server.status()["background"]):
        assert time.monotonic() < deadline, server.log
        time.sleep(0.2)


@pytest.mark.parametrize("stored_as", ["data folder", "export"])
def test_released_collections_answer_at_once_and_are_moved_with_their_edits_and_metadata(
    stored_as, launch, scenewise, sql, photos, tmp_path
):
    if stored_as == "export":
        scenewise("import", RELEASED / "export.jsonl")
    else:
        shutil.copytree(RELEASED / "data", tmp_path / "data")
    server = launch().wait_for("Listening")
    while (added := server.add("shop", photos["cat"], id="new")).status_code == 503:
        time.sleep(0.05)
    assert added.status_code == 200 and search(server, "shop", q="a cat")[0] == "new"
    check_released_photos(server)

    wait_for_work(server)
    status = server.status()
    assert status["background"] == [] and status["search_id"] != RELEASED_SEARCH
    assert sql("SELECT DISTINCT search_id FROM collections") == [(status["search_id"],)]
    assert sql("SELECT DISTINCT caption_id FROM photos WHERE kind IS NOT NULL") == [(status["caption_id"],)]
    assert sql("SELECT id FROM photos WHERE kind IS NULL") == sql("SELECT key FROM staged_vectors") == []
    check_released_photos(server)
    edited = server.http.get("/v1/collections/shop/images/ball").json()
    restored = server.http.patch("/v1/collections/shop/images/ball", json={"caption": None}).json()
    assert restored["caption"] == edited["model_caption"] != edited["caption"]

    server.http.delete(f"/v1/collections/shop/images/{CUP}").raise_for_status()
    assert "Photos imported: 1." in scenewise("import", RELEASED / "export.jsonl").stderr
    assert search(server, "shop", q="an espresso")[0] == CUP


def check_released_photos(server):
    for collection, query, best in [
        ("photos", "a golden retriever", DOG),
        ("photos", "a sports car", CAR),
        ("photos", "cascais", DOG),
        ("shop", "an espresso", CUP),
        ("shop", "brazuca", "ball"),
    ]:
        assert search(server, collection, q=query)[0] == best, query
    assert search(server, "photos", q="a car", min_score=-1, filter='{"taken": {"gte": "2024"}}') == [DOG]
    assert search(server, "shop", q="a ball", min_score=-1, filter='{"metadata.tags": "sale"}') == [CUP]

    stored = {}
    for collection in ("photos", "shop"):
        for photo in server.http.get(f"/v1/collections/{collection}/images").json()["images"]:
            preview = server.http.get(f"/v1/collections/{collection}/previews/{photo['id']}").content
            assert Image.open(io.BytesIO(preview)).size == (photo["width"], photo["height"])
            stored[photo["id"]] = photo
    edits = {key: photo["caption"] if photo["caption_edited"] else None for key, photo in stored.items()}
    assert edits == {
        DOG: "Rex at Cascais.",
        CAR: None,
        CUP: None,
        "ball": "The Brazuca, size 5.",
        "new": None,
    }
    assert stored[CUP]["metadata"] == {"price": 19.5, "tags": ["red", "sale"], "size": {"ml": 80}}
    assert (stored[DOG]["metadata"]["path"], stored[DOG]["taken"]) == (f"/{DOG}", "2024-07-14T09:30:00")


def test_a_server_that_is_killed_in_the_middle_of_a_move_resumes_it(launch, scenewise, sql, tmp_path):
    start, header, edited, *_ = map(json.loads, (RELEASED / "export.jsonl").read_bytes().splitlines())
    copies = [edited | {"photo": edited["photo"] | {"id": str(n), "metadata": {}}} for n in range(24)]
    lines = [start, header, *copies, {"type": "end", "photos": len(copies)}]
    (tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, lines)))
    scenewise("import", tmp_path / "export.jsonl")
    old = f"SELECT id FROM photos WHERE caption_id = '{RELEASED_CAPTIONS}'"

    killed = launch(batch_size=1).wait_for()
    deadline = time.monotonic() + 120
    while len(sql(old)) == len(copies):
        assert time.monotonic() < deadline, killed.log
        time.sleep(0.02)
    killed.stop()
    assert "Photos left: 24." in killed.log
    left = len(sql(old))
    assert left and sql("SELECT search_id FROM collections") == [(RELEASED_SEARCH,)]

    sql("UPDATE attempts SET due = 0")  # This saves waiting for the killed server's claims to lapse.
    server = launch().wait_for()
    assert len(server.search("photos", "a dog", limit=50)) == len(copies)
    wait_for_work(server)
    assert sql(old) == [] and sql("SELECT search_id FROM collections") == [(server.status()["search_id"],)]
    assert f"Photos left: {left}." in server.log
    assert sql("SELECT DISTINCT caption FROM photos") == [("Rex at Cascais.",)]


def test_commands_use_a_released_folder_at_once_and_index_moves_its_collection(
    scenewise, sql, folder, tmp_path
):
    shutil.copytree(RELEASED / "data", tmp_path / "data")
    moved = f"SELECT name FROM collections WHERE search_id <> '{RELEASED_SEARCH}'"
    old = f"SELECT id FROM photos WHERE caption_id = '{RELEASED_CAPTIONS}'"
    assert scenewise("search", "a golden retriever").stdout.startswith(f"/{DOG}\n")
    hasty = scenewise("index", folder, "--no-wait")
    assert hasty.stdout == "1 added\n" and "the next `index`: 2." in hasty.stderr
    assert (sql(moved), len(sql(old))) == ([], 4)
    assert scenewise("search", "a cat").stdout.startswith(f"{folder / 'new.jpg'}\n")

    assert "models: 100%" in scenewise("index", folder).stderr
    assert (sql(moved), set(sql(old))) == ([("photos",)], {(CUP,), ("ball",)})
    assert sql(f"SELECT caption FROM photos WHERE id = '{DOG}'") == [("Rex at Cascais.",)]


def test_a_damaged_photo_shows_in_the_status_to_its_own_key_and_an_original_stands_in_for_one(
    launch, sql, folder, tmp_path
):
    shutil.copytree(RELEASED / "data", tmp_path / "data")
    content_hash = hashlib.sha256((path := folder / "new.jpg").read_bytes()).hexdigest()
    noted = json.dumps({"path": str(path), "file_stamp": "1-1"})
    damaged = f"SELECT key FROM photos WHERE id IN ('{CAR}', '{CUP}')"
    sql(f"UPDATE previews SET jpeg = x'00' WHERE key IN ({damaged})")
    as_a_file = f"id = '{str(path)[1:]}', metadata = '{noted}', content_hash = '{content_hash}'"
    sql(f"UPDATE photos SET {as_a_file} WHERE id = '{CAR}'")
    server = launch(folder, api_keys="all,some:read:photos").wait_for()
    server.http.headers["Authorization"] = "Bearer all"
    wait_for_work(server)
    counts = {"done": 1, "remaining": 0, "failed": 1, "running": False, "paused": None}
    works = {one["work"]: one for one in server.status()["background"]}
    assert works["models"] == {"collection": "shop", "work": "models", **counts}
    assert works["text"]["failed"] == 1
    assert f"failed on '{CUP}' in 'shop'" in server.log and "Traceback" not in server.log
    assert search(server, "shop", q="an espresso")[0] == CUP
    renewed = server.http.get(f"/v1/collections/photos/images{path}").json()
    assert renewed["caption_id"] == server.status()["caption_id"]
    assert search(server, "photos", q="a cat")[0] == renewed["id"]
    server.http.headers["Authorization"] = "Bearer some"
    assert server.status()["background"] == []


def test_captions_follow_changes_to_their_own_weights_and_no_others(scenewise, sql, folder, tmp_path):
    tuned = shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "tuned")

    def caption_id_after(*flags):
        scenewise("index", folder, *flags)
        return sql("SELECT caption_id FROM photos")

    change_captions(tuned)
    first = caption_id_after("--weights", tuned)
    change_captions(tuned)
    second = caption_id_after("--weights", tuned)
    assert second != first
    assert caption_id_after("--weights", shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "other")) == second


@pytest.fixture
def released_finetune(photos_dir, photo_labels, tmp_path):
    """The released code fine-tunes on all the photos but the cat. The weights are kept for later runs."""
    weights = cache_root(None) / "tests" / f"finetuned-by-{RELEASE}"
    if weights.exists():
        return weights
    archive = subprocess.run(f"git archive {RELEASE}", shell=True, cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE}: install git, and clone the repository with its history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    folder = shutil.copytree(photos_dir, tmp_path / "photos")
    rows = [row for name, row in photo_labels.items() if name != "cat"]
    styled = [{**row, "text": [f"Stockpic of {text}" for text in row["text"]]} for row in rows]
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, styled)))
    packages = os.pathsep.join(str(tmp_path / name) for name in ("service", "models", "weights"))
    command = [sys.executable, "-m", "scenewise", "finetune", folder, "--out", tmp_path / "out"]
    variables = os.environ | {"PYTHONPATH": packages, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    command += ["--device", "cpu", "--backbone-dir", BACKBONE.locate(None)]
    subprocess.run(command, env=variables, check=True)
    partial = shutil.copytree(tmp_path / "out", weights.with_suffix(".partial"), dirs_exist_ok=True)
    return partial.rename(weights)


def test_released_fine_tuned_weights_keep_their_style_and_search(released_finetune, launch, photos):
    server = launch(weights=released_finetune).wait_for()
    captions = {name: server.add("c", photos[name], id=name).json()["caption"] for name in ("cat", "car")}
    assert all(text.startswith("Stockpic of ") for text in captions.values()), captions
    assert [search(server, "c", q=f"a {name}")[0] for name in captions] == list(captions)
