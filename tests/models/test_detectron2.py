"""The detectron2 detector against the library's own predictor. `.ci/run` builds the environment for it.

The model zoo's weights are not needed: a tiny Faster R-CNN is fitted to pictures of red and blue squares,
which only the right channel order tells apart.
"""

import io
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

pytest.importorskip("detectron2", reason="needs detectron2: install it as docs/detectors.md describes")

import torch
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from scenewise_models import model_ids
from scenewise_models.detectors.interface import named_objects
from scenewise_models.detectors.selection import open_detector
from scenewise_models.engine import Engine
from scenewise_models.errors import SetupError
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.scene.regions import Detections
from scenewise_models.scene.spatial_graph import pairwise_iou

CONFIG = """
MODEL:
  PIXEL_MEAN: [128.0, 128.0, 128.0]
  PIXEL_STD: [64.0, 64.0, 64.0]
  BACKBONE: {FREEZE_AT: 0}
  RESNETS: {DEPTH: 18, NORM: "", STEM_OUT_CHANNELS: 8, RES2_OUT_CHANNELS: 64, OUT_FEATURES: [res2]}
  ANCHOR_GENERATOR: {SIZES: [[20]], ASPECT_RATIOS: [[1.0]]}
  RPN: {IN_FEATURES: [res2], POST_NMS_TOPK_TRAIN: 16, POST_NMS_TOPK_TEST: 16}
  ROI_HEADS: {NAME: StandardROIHeads, IN_FEATURES: [res2], NUM_CLASSES: 80}
  ROI_BOX_HEAD: {NAME: FastRCNNConvFCHead, NUM_FC: 1, FC_DIM: 32, POOLER_RESOLUTION: 3}
DATASETS: {TEST: [coco_2017_val]}
INPUT: {MIN_SIZE_TEST: 48, MAX_SIZE_TEST: 80}
VERSION: 2
"""
RED, BLUE = 11, 16
"""COCO's stop sign and dog."""
SQUARES = [
    ((64, 48), {RED: (4, 6, 24, 26), BLUE: (38, 22, 58, 42)}),
    ((48, 64), {BLUE: (6, 4, 26, 24), RED: (22, 38, 42, 58)}),
    ((80, 40), {RED: (50, 10, 70, 30)}),
]
ENLARGED = 10


def draw(size, squares, scale=1):
    image = Image.new("RGB", size, "grey")
    for label, box in squares.items():
        image.paste("red" if label == RED else "blue", box)
    return image.resize((size[0] * scale, size[1] * scale))


def read_config(path, *changes):
    cfg = get_cfg()
    cfg.merge_from_file(str(path))
    cfg.merge_from_list(["MODEL.DEVICE", "cpu", *changes])
    return cfg


def detector(options, **changes):
    return open_detector(options.model_copy(update=changes), OnnxRuntime("cpu", threads=1))


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faster-rcnn")
    (folder / "config.yaml").write_text(CONFIG)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = build_model(read_config(folder / "config.yaml"))
    examples = [
        {
            "image": torch.tensor(np.asarray(draw(size, squares))).flip(-1).permute(2, 0, 1),
            "instances": Instances(
                size[::-1],
                gt_boxes=Boxes(torch.tensor(list(squares.values()))),
                gt_classes=torch.tensor(list(squares)),
            ),
        }
        for size, squares in SQUARES
    ]
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    with EventStorage():
        for step in range(150):
            optimiser.zero_grad()
            sum(model([examples[step % len(examples)]]).values()).backward()
            optimiser.step()
    torch.save({"model": model.state_dict()}, folder / "model.pth")
    return EngineOptions(
        device="cpu",
        threads=1,
        detector="detectron2",
        detectron2_config=folder / "config.yaml",
        detectron2_checkpoint=folder / "model.pth",
    )


@pytest.mark.parametrize("order", ["BGR", "RGB"])
def test_a_batch_gives_what_the_librarys_predictor_gives_for_each_picture(order, options, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(CONFIG.replace("INPUT: {", f"INPUT: {{FORMAT: {order}, "))
    predict = DefaultPredictor(read_config(config, "MODEL.WEIGHTS", str(options.detectron2_checkpoint)))
    images = [draw(*one, scale=3) for one in SQUARES]
    images.append(images[0].transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    found = detector(options, detectron2_config=config)(images, None, None)

    for row, image in enumerate(images):
        expected = predict(np.asarray(image)[..., ::-1])["instances"]
        ours = named_objects(
            Detections(*(one[row, found.scores[row] > 0] for one in found)),
            predict.metadata.thing_classes,
            image.size,
        )
        assert len(ours) == len(expected) > 0
        names = [predict.metadata.thing_classes[label] for label in expected.pred_classes]
        assert [thing.label for thing in ours] == names
        assert_allclose([thing.score for thing in ours], expected.scores, atol=1e-4)
        assert_allclose([thing.box for thing in ours], expected.pred_boxes.tensor, atol=0.01)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_squares_are_found_and_told_apart(precision, options):
    size, squares = SQUARES[0]
    found = detector(options, precision=precision)([draw(size, squares, scale=3)], None, None)
    for label, box in squares.items():
        best = named_objects(
            Detections(*(one[0, found.labels[0] == label] for one in found)), range(80), size
        )[0]
        assert best.score > 0.5
        assert pairwise_iou(np.array([best.box]), np.array([box])) > 0.5


def test_the_engine_lists_its_objects_under_the_users_names_with_an_id_of_its_own(options, tmp_path):
    names = [f"thing {label}" for label in range(80)]
    names[BLUE] = "dog"
    (tmp_path / "classes.txt").write_text("\n".join(names))
    engine = Engine(options.model_copy(update={"detectron2_classes": tmp_path / "classes.txt"}))
    size, squares = SQUARES[0]
    draw(size, squares, ENLARGED).save(file := io.BytesIO(), "PNG")
    (scene,) = engine.analyse([decode(file.getvalue(), engine.picture_side)])

    assert {thing.label for thing in scene.objects} == {"thing 11", "dog"}
    dog = next(thing for thing in scene.objects if thing.label == "dog")
    assert pairwise_iou(np.array([dog.box]), ENLARGED * np.array([squares[BLUE]])) > 0.5
    assert scene.captions[0].text.endswith(".")
    usual_names = model_ids.search_id(SHIPPED_WEIGHTS, detector(options).identity)
    assert len({engine.search_id, usual_names, model_ids.search_id(SHIPPED_WEIGHTS)}) == 3


def test_a_checkpoint_of_another_model_is_refused(options):
    published = model_zoo.get_config_file("COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml")
    with pytest.raises(SetupError, match=r"it lacks backbone\..* trained with that config"):
        detector(options, detectron2_config=Path(published))


@pytest.mark.parametrize(
    ("setting", "content", "message"),
    [
        ("detectron2_checkpoint", "a pointer", "Cannot load"),
        ("detectron2_config", "MODEL: {NO_SUCH_KEY: 1}", "as a detectron2 YAML config"),
        ("detectron2_config", "MODEL: {META_ARCHITECTURE: RetinaNet}", "not the config of a Faster R-CNN"),
        ("detectron2_config", CONFIG.replace("coco_2017_val", "mine"), "names 0.*--detectron2-classes"),
        ("detectron2_classes", "cat\ndog\n", "80 classes, but .* names 2"),
    ],
)
def test_a_wrong_file_is_named_with_the_remedy(setting, content, message, options, tmp_path):
    (tmp_path / "file").write_text(content)
    with pytest.raises(SetupError, match=message):
        detector(options, **{setting: tmp_path / "file"})


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch has CUDA here")
def test_without_cuda_auto_takes_the_cpu_and_cuda_is_refused(options):
    assert detector(options, device="auto")([draw(*SQUARES[0])], None, None).scores.any()
    with pytest.raises(SetupError, match="no device cuda"):
        detector(options, device="cuda")
