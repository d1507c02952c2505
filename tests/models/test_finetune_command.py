import csv
import re
import subprocess
import sys

from scenewise_models.engine import Engine
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode


def finetune(folder, *arguments):
    command = [sys.executable, "-m", "scenewise", "finetune", folder, "--device", "cpu", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_learns_a_house_style_with_a_new_word_and_the_result_serves(photos, photo_labels, tmp_path):
    names = sorted(photos.keys() - {"cat"})
    with (tmp_path / "metadata.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = [
            (f"{name}.jpg", f"Stockpic of {text}") for name in names for text in photo_labels[name]["text"]
        ]
        csv.writer(file, delimiter=";").writerows([("file_name", "text"), *rows])
    for name in names:
        (tmp_path / f"{name}.jpg").write_bytes(photos[name])

    run = finetune(tmp_path, "--out", tmp_path / "mine")

    assert run.returncode == 0, run.stderr
    assert re.search(r"On 2 held-out photos:\n +CIDEr-D +[\d.]+ before, +[\d.]+ after", run.stdout)
    (scene,) = Engine(EngineOptions(weights=tmp_path / "mine")).analyse([decode(photos["cat"])])
    assert scene.captions[0].text.startswith("Stockpic of ")
    for refitted_only_on_many in ("search_picture", "search_text"):
        name = f"{refitted_only_on_many}.safetensors"
        assert (tmp_path / "mine" / name).read_bytes() == (SHIPPED_WEIGHTS / name).read_bytes()
    assert Manifest.load(tmp_path / "mine").claim_weights == Manifest.load(SHIPPED_WEIGHTS).claim_weights
    assert not list(tmp_path.glob(".scenewise-*"))

    again = finetune(tmp_path, "--out", tmp_path / "mine")
    assert again.returncode == 1 and "Name a new folder" in again.stderr
