import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from scenewise_models.engine import Engine
from scenewise_models.manifest import Manifest
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode

PHOTOS = 13


@pytest.fixture(scope="module")
def tiny_data(small_data_dir, tmp_path_factory):
    """Adds made-up relations to the photos' labels, and the same labels again as a set with no photos."""
    root = shutil.copytree(small_data_dir, tmp_path_factory.mktemp("data"), dirs_exist_ok=True)
    for kind in ("captions", "instances"):
        labels = json.loads((root / f"coco/annotations/{kind}_train.json").read_text())
        labels["images"] = [
            {key: image[key] for key in ("id", "width", "height")} for image in labels["images"]
        ]
        (root / f"coco/annotations/{kind}_photoless.json").write_text(json.dumps(labels))
    scenes = [
        {
            "split": "train",
            "width": 100,
            "height": 100,
            "objects": [
                {"name": "person", "box": [n, 10, n + 40, 90]},
                {"name": name, "box": [30, 50, 70, 80]},
            ],
            "relations": [{"subject": 0, "predicate": predicate, "object": 1}],
        }
        for n in range(10)
        for predicate, name in (("hold", "cup"), ("ride", "horse"), ("no interaction", "car"))
    ]
    (root / "relations").mkdir()
    for name in ("vrd", "hicodet"):
        (root / "relations" / f"{name}.jsonl").write_text("\n".join(map(json.dumps, scenes)))
    (root / "open/sentences").mkdir(parents=True)
    (root / "open/sentences/pets.txt").write_text(
        "A dog on a rug.\nTwo birds in a cage.\nA homeless man.\nbuy now\n"
    )
    (root / "names/lexicon").mkdir(parents=True)
    (root / "names/lexicon/animals.txt").write_text("animal\n  dog\n    beagle\n  cat\n  bird\n    owl\n")
    (root / "names/lexicon/people.txt").write_text("person | plural people\n")
    (root / "names/kinds.txt").write_text("photo\n  photograph | group\nchart\n  pie chart\n")
    return root


def command(data, work, *arguments):
    return [sys.executable, "-m", "scenewise", "train", data, "--work", work, "--device", "cpu", *arguments]


def test_training_survives_a_kill_and_writes_weights_that_serve(tiny_data, tmp_path):
    settings = ["scenes.word_count=1", "captions.steps=60", "captions.batch=8", "captions.muon=0"]
    arguments = ["--out", tmp_path / "out", "--effort", "0.0001", "--leave-out", "vrd"]
    arguments += ["--lexicon", tiny_data / "names"]
    train = command(tiny_data, tmp_path / "work", *arguments, *(f"--set={one}" for one in settings))

    with subprocess.Popen(train, stderr=subprocess.DEVNULL) as first:
        while not (detector := list(tmp_path.glob("work/detector-*/weights.safetensors"))):
            assert first.poll() is None
            time.sleep(0.05)
        first.send_signal(signal.SIGKILL)
    trained_at = detector[0].stat().st_mtime_ns
    second = subprocess.run(train, capture_output=True, text=True)

    assert second.returncode == 0, second.stderr
    assert detector[0].stat().st_mtime_ns == trained_at
    manifest = Manifest.load(tmp_path / "out")
    assert manifest.recipe["data"] == {
        "photos": PHOTOS,
        "photoless": PHOTOS,
        "sentences": 2,
        "relations": ["hicodet"],
    }
    assert "homeless" not in manifest.words and len(Lexicon.load(tmp_path / "out/names")) == 7
    engine = Engine(EngineOptions(weights=tmp_path / "out"))
    photos = sorted((tiny_data / "coco" / "val").iterdir())[:PHOTOS]
    scenes = engine.analyse([decode(photo.read_bytes()) for photo in photos])
    assert len({scene.captions[0].text for scene in scenes}) > 1, "the captions do not depend on the photo"
    assert np.linalg.norm(scenes[0].vector) == pytest.approx(1, abs=1e-3)


def test_a_wrong_set_name_is_refused_with_the_choices(tiny_data, tmp_path):
    run = subprocess.run(
        command(tiny_data, tmp_path, "--out", tmp_path, "--leave-out", "vdr"), capture_output=True, text=True
    )
    assert run.returncode == 1
    assert run.stderr.strip() == "scenewise: Cannot leave out vdr: choose from photoless, hicodet, vrd, pets."
