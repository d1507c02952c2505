"""Guards the quality of the shipped weights on real photos.

Twenty photos cannot measure what one branch or the text GRU adds. The guard therefore also holds the results
to those in expected_results.json, which come from the weights that docs/quality.md measures.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from scenewise_models.data.image_folder import read_image_folder
from scenewise_models.data.photos import captions_of
from scenewise_models.evaluation.parts import copy_without
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.naming.lexicon import SHIPPED_NAMES
from scenewise_models.naming.tables import NameTables
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.serving.backbone import Backbone
from scenewise_models.serving.heads import ServedHeads
from scenewise_models.training.captions.cider import text_ciders

EXPECTED = Path(__file__).with_name("expected_results.json")


@pytest.fixture(scope="module")
def labelled(photos_dir):
    return read_image_folder(photos_dir)


@pytest.fixture(scope="module")
def results_of(labelled, tmp_path_factory):
    """Everything runs in fp32, so that every CPU gives the same results."""
    runtime, cache = OnnxRuntime("cpu"), tmp_path_factory.mktemp("cache")
    backbone, tables = Backbone(EngineOptions(precision="fp32"), runtime), NameTables.load(SHIPPED_NAMES)
    pictures = backbone.pictures(np.stack([decode(photo.path.read_bytes()).pixels for photo in labelled]))
    texts = backbone.texts(captions_of(labelled)[::3])

    def results_of(weights):
        heads = ServedHeads(weights, tables, cache, "fp32", runtime)
        found, sizes = heads.detector((), *pictures), [(100, 100)] * len(labelled)
        scenes = heads.scenes(pictures, found, heads.detector.names, sizes)
        scores = heads.text_vectors(texts) @ np.stack([scene.vector for scene in scenes]).T
        return [
            {
                "caption": scene.captions[0].text,
                "confidence": round(scene.captions[0].confidence, 3),
                "objects": [thing.label for thing in scene.objects],
                "score": round(float(scores[row, row]), 4),
                "is_found_first": bool(scores[row].argmax() == row),
            }
            for row, scene in enumerate(scenes)
        ]

    return results_of


def departures(results):
    """Names what differs from the expected results in more than two photos. Near ties may flip in those."""
    expected = json.loads(EXPECTED.read_text())
    return {
        field
        for field, tolerance in {"caption": 0, "confidence": 0.005, "objects": 0, "score": 0.001}.items()
        if sum(
            one[field] != pytest.approx(other[field], abs=tolerance)
            for one, other in zip(results, expected, strict=True)
        )
        > 2
    }


def test_the_shipped_weights_caption_and_find_real_photos_as_measured(results_of, labelled, tmp_path):
    results = results_of(SHIPPED_WEIGHTS)
    (written := tmp_path / EXPECTED.name).write_text(json.dumps(results, indent=1) + "\n")
    assert text_ciders([one["caption"] for one in results], labelled).mean() > 125
    assert all(one["is_found_first"] for one in results)
    assert not departures(results), f"If new weights were measured, copy {written} over {EXPECTED}."


@pytest.mark.parametrize(
    ("part", "shows_in"),
    [
        ("semantic-branch", "caption"),
        ("spatial-branch", "caption"),
        ("regions", "objects"),
        ("regions", "caption"),
        ("grus", "score"),
    ],
)
def test_the_guard_fails_where_a_part_is_broken(part, shows_in, results_of, tmp_path):
    assert shows_in in departures(results_of(copy_without(SHIPPED_WEIGHTS, [part], tmp_path / "broken")))
