"""`scenewise evaluate` from end to end, on a few real photos."""

import json
import shutil

import numpy as np
import pytest

from scenewise.cli import main
from scenewise_models.data.coco import read_coco
from scenewise_models.engine import Engine
from scenewise_models.evaluation.caching import CachedBackbone
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.model_ids import caption_id
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.serving.backbone import Backbone

needs_java = pytest.mark.skipif(
    not shutil.which("java"), reason="needs Java, for COCO's caption scorer: install a JRE"
)


def evaluate(data, tmp_path, *flags):
    main(["evaluate", str(data), "--device", "cpu", "--json", str(tmp_path / "out.json"), *flags])
    return json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))


def write_image_folder(folder, labelled):
    folder.mkdir()
    rows = [{"file_name": photo.path.name, "text": text} for photo in labelled for text in photo.captions[:2]]
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for photo in labelled:
        shutil.copy(photo.path, folder)


@pytest.fixture(scope="module")
def labelled(small_data_dir):
    return read_coco(small_data_dir / "coco", "val")[:6]


@needs_java
def test_a_coco_split_is_scored_on_what_the_server_would_say(small_data_dir, labelled, tmp_path, capsys):
    queries = tmp_path / "queries.jsonl"
    rows = [("ein Astronaut auf dem Mond", "de", 0), ("一个足球", "zh", 1), ("一个足球", "wrong", 0)]
    lines = [{"text": text, "language": name, "file_name": labelled[n].path.name} for text, name, n in rows]
    queries.write_text("\n".join(map(json.dumps, lines)))
    results = evaluate(
        small_data_dir, tmp_path, "--split", "coco/val", "--limit", "6", "--queries", str(queries)
    )

    assert (results["photos"], results["reference_captions"]) == (6, 18)
    assert results["captions"]["cider_d"] > 40
    assert results["detector"]["ap50"] > 15
    assert results["search"]["text_to_image"]["r1"] > 90
    assert results["search"]["r1_by_language"] == {"de": 100, "zh": 100, "wrong": 0}
    assert results["backbone_search"]["image_to_text"]["r1"] == 100
    assert f"{results['captions']['cider_d']:.2f}" in capsys.readouterr().out

    scenes = Engine(EngineOptions(device="cpu")).analyse(
        [decode(photo.path.read_bytes()) for photo in labelled]
    )
    assert [row["caption"] for row in results["each_photo"]] == [scene.captions[0].text for scene in scenes]
    assert results["scenes"]["objects_per_photo"] == sum(len(scene.objects) for scene in scenes) / 6


@needs_java
def test_an_image_folder_is_scored_with_parts_switched_off(labelled, tmp_path):
    write_image_folder(tmp_path / "mine", labelled[:3])
    (names := tmp_path / "names.txt").write_text("gizmo\n")
    flags = "--without", "regions", "--without", "hubness", "--names", str(names)
    results = evaluate(tmp_path, tmp_path, "--split", "mine", *flags)

    assert results["caption_id"] == caption_id(SHIPPED_WEIGHTS, None, names) != caption_id(SHIPPED_WEIGHTS)
    assert (results["photos"], results["reference_captions"], results["without"]) == (
        3,
        6,
        "regions, hubness",
    )
    assert results["scenes"]["objects_per_photo"] <= 1  # Naming may list the main subject.
    assert results["scenes"]["edges_per_photo"] == 0
    assert results["detector"] is results["vcoco"] is None


def test_the_cache_gives_back_exactly_what_the_backbone_gave(labelled, tmp_path):
    backbone = Backbone(EngineOptions(), OnnxRuntime("cpu"))
    pixels = decode(labelled[0].path.read_bytes()).pixels
    first, second = CachedBackbone(backbone, tmp_path), CachedBackbone(backbone, tmp_path)
    computed = [*first.picture(pixels), *first.text("a dog")]
    written = {path: path.stat().st_mtime_ns for path in first.folder.iterdir()}

    for kept, fresh in zip([*second.picture(pixels), *second.text("a dog")], computed, strict=True):
        assert np.array_equal(kept, fresh)
    assert {path: path.stat().st_mtime_ns for path in second.folder.iterdir()} == written
    assert not np.array_equal(second.text("a cat")[-1], computed[-1])


@needs_java
def test_a_missing_split_is_named(tmp_path):
    with pytest.raises(SystemExit, match="coco/tset is not a split"):
        main(["evaluate", str(tmp_path), "--split", "coco/tset"])
