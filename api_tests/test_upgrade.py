"""What users stored with the released commit still opens: a data folder, an export and fine-tuned weights.

The tests assert only what users keep. Vectors, scores and the model's own captions may change.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from PIL import Image

from scenewise.cli import main
from scenewise_models.backbone.source import BACKBONE

RELEASE, CHECKOUT = "34ccb7c", Path(__file__).parent.parent
DOG, CAR, CUP = "tmp/Pictures/Été 2024/IMG_1.jpg", "tmp/Pictures/IMG_2.jpg", "厨房/1042"


def search(server, collection, **asked):
    """A server may first have to move the collection to its own models."""
    deadline, path = time.monotonic() + 120, f"/v1/collections/{collection}/search"
    while (reply := server.http.get(path, params=asked)).status_code in (409, 503):
        assert time.monotonic() < deadline, reply.text
        time.sleep(0.5)
    return [hit["id"] for hit in reply.raise_for_status().json()["results"]]


@pytest.mark.parametrize("stored_as", ["data folder", "export"])
def test_released_collections_keep_their_ids_edits_metadata_and_answers(stored_as, launch, photos, tmp_path):
    if stored_as == "export":
        main(["import", str(CHECKOUT / "tests/released/export.jsonl"), "--data-dir", str(tmp_path / "data")])
    else:
        shutil.copytree(CHECKOUT / "tests/released/data", tmp_path / "data")
    server = launch().wait_for()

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
    assert edits == {DOG: "Rex at Cascais.", CAR: None, CUP: None, "ball": "The Brazuca, size 5."}
    assert stored[CUP]["metadata"] == {"price": 19.5, "tags": ["red", "sale"], "size": {"ml": 80}}
    assert (stored[DOG]["metadata"]["path"], stored[DOG]["taken"]) == (f"/{DOG}", "2024-07-14T09:30:00")

    server.add("shop", photos["cat"], id="new").raise_for_status()
    assert search(server, "shop", q="a cat")[0] == "new"
    assert (
        "ball"
        in server.http.patch("/v1/collections/shop/images/ball", json={"caption": None}).json()["caption"]
    )


@pytest.fixture
def released_finetune(photos_dir, photo_labels, request, tmp_path):
    """The released code fine-tunes on all the photos but the cat. pytest's cache keeps the weights."""
    weights = request.config.cache.mkdir(f"finetuned-by-{RELEASE}") / "weights"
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
    command = [
        sys.executable,
        "-m",
        "scenewise",
        "finetune",
        folder,
        "--out",
        tmp_path / "out",
        "--device",
        "cpu",
    ]
    variables = os.environ | {"PYTHONPATH": packages, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run([*command, "--backbone-dir", BACKBONE.locate(None)], env=variables, check=True)
    return shutil.move(tmp_path / "out", weights)


def test_released_fine_tuned_weights_keep_their_style_and_search(released_finetune, launch, photos):
    server = launch(weights=released_finetune).wait_for()
    captions = {name: server.add("c", photos[name], id=name).json()["caption"] for name in ("cat", "car")}
    assert all(text.startswith("Stockpic of ") for text in captions.values()), captions
    assert [search(server, "c", q=f"a {name}")[0] for name in captions] == list(captions)
