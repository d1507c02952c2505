"""DETR with the hub's weights: the served graph against transformers' network."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose

from scenewise_models import model_ids
from scenewise_models.compiling.detr import DETR, DETR_WEIGHTS
from scenewise_models.detectors.selection import open_detector
from scenewise_models.engine import Engine
from scenewise_models.errors import SetupError
from scenewise_models.evaluation.caching import CachedDetector
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.networks.detr import DetrNetwork
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.selection import open_runtime
from scenewise_models.scene.spatial_graph import pairwise_iou

OPTIONS = EngineOptions(device="cpu", detector="detr", detr_size=224)


def detector(**changes):
    options = OPTIONS.model_copy(update=changes)
    return open_detector(options, open_runtime(options))


@pytest.fixture(scope="module")
def images(photos):
    return [decode(photos[name]).image for name in ("dog", "cup")]


@pytest.fixture(scope="module")
def exact(images):
    return detector(runtime="torch")(images, None, None)


@torch.no_grad()
def test_the_network_prepares_pixels_and_reads_boxes_as_transformers_processor_does(images):
    network, image = DetrNetwork(DETR.locate(None) / DETR_WEIGHTS), images[0].resize((200, 160))
    processor = transformers.DetrImageProcessorPil(do_resize=False)
    expected = network.detr(**processor(image, return_tensors="pt"))
    (found,) = processor.post_process_object_detection(expected, threshold=0, target_sizes=[(1, 1)])

    probabilities, boxes = network(torch.tensor(np.asarray(image))[None])
    assert found["scores"].max() > 0.9
    assert_allclose(probabilities, expected.logits.softmax(-1)[..., :-1], atol=1e-3)
    assert_allclose(boxes[0], found["boxes"], atol=1e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("fp16", 0.03)])
def test_the_graph_gives_what_the_network_gives_alone_or_in_a_batch(precision, tolerance, images, exact):
    served = detector(precision=precision)
    for found in (served(images, None, None), served(images[:1], None, None)):
        assert_allclose(found.scores, exact.scores[: len(found.scores)], atol=tolerance)
        assert_allclose(found.boxes[0, 0], exact.boxes[0, 0], atol=tolerance)
        assert served.names[found.labels[0, 0]] == "dog"


def test_the_engine_feeds_its_boxes_to_the_same_heads(photos, exact):
    engine, usual = Engine(OPTIONS), Engine(EngineOptions(device="cpu"))
    picture = decode(photos["dog"])
    (scene,), (with_fast,) = engine.analyse([picture]), usual.analyse([picture])

    assert (scene.objects[0].category, scene.objects[0].score) == (
        "dog",
        pytest.approx(exact.scores[0, 0], abs=1e-3),
    )
    assert pairwise_iou(np.array([scene.objects[0].box]), np.array([with_fast.objects[0].box])) > 0.7
    (at_usual_size,) = Engine(EngineOptions(device="cpu", detector="detr")).analyse([picture])
    assert re.search("dog|retriever", at_usual_size.captions[0].text)
    assert scene.vector @ with_fast.vector > 0.99
    assert engine.caption_id != usual.caption_id
    larger = model_ids.search_id(SHIPPED_WEIGHTS, detector(detr_size=256).identity)
    assert len({engine.search_id, usual.search_id, larger}) == 3


def test_an_evaluation_keeps_each_pictures_detections_for_each_size(images, tmp_path):
    served = detector()
    first, second = (CachedDetector(served, tmp_path, "cpu") for _ in range(2))
    computed = first(images[:1], None, None)
    (kept,) = first.folder.iterdir()
    written = kept.stat().st_mtime_ns

    assert np.array_equal(second(images[:1], None, None).boxes, computed.boxes)
    assert kept.stat().st_mtime_ns == written
    assert not np.array_equal(second(images[1:], None, None).boxes, computed.boxes)
    assert CachedDetector(detector(detr_size=256), tmp_path, "cpu").folder != first.folder


def test_a_first_build_needs_no_torch_and_a_restart_no_download(tmp_path):
    program = f"""
import sys
from pathlib import Path
sys.modules["torch"] = sys.modules["transformers"] = None
from scenewise_models.detectors.selection import open_detector
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.selection import open_runtime
for folder in (None, Path({str(tmp_path)!r})):
    options = EngineOptions(detector="detr", detr_dir=folder, cache_dir=Path({str(tmp_path)!r}))
    print(open_detector(options, open_runtime(options)).side)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert run.stdout == "512\n512\n", run.stderr


def test_missing_or_other_weights_are_refused(tmp_path):
    with pytest.raises(SetupError, match=r"lacks model\.safetensors, from facebook/detr-resnet-50"):
        detector(detr_dir=tmp_path, cache_dir=tmp_path)
    (tmp_path / DETR_WEIGHTS).write_text("a pointer")
    with pytest.raises(SetupError, match="Download it again"):
        detector(detr_dir=tmp_path, cache_dir=tmp_path)
