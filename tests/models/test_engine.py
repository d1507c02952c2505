"""The Engine with the shipped weights, on real photos."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from scenewise_models import model_ids
from scenewise_models.data.coco import read_coco
from scenewise_models.engine import Engine, prepare
from scenewise_models.errors import SetupError
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.scene.spatial_graph import pairwise_iou

FILE = Path(__file__)


@pytest.fixture(scope="module")
def engine():
    return Engine(EngineOptions(device="cpu"))


@pytest.fixture(scope="module")
def labelled(small_data_dir):
    return read_coco(small_data_dir / "coco", "val")[:8]


@pytest.fixture(scope="module")
def pictures(labelled):
    return [decode(photo.path.read_bytes()) for photo in labelled]


@pytest.fixture(scope="module")
def scenes(engine, pictures):
    return engine.analyse(pictures)


def as_png(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=0, **options)
    return decode(file.getvalue())


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_a_photos_own_caption_finds_it(engine, labelled, scenes):
    texts = engine.embed_texts([photo.captions[0] for photo in labelled])
    assert (texts.dtype, texts.shape) == (np.float32, (len(labelled), engine.dimensions))
    vectors = np.stack([scene.vector for scene in scenes])
    assert np.linalg.norm([*texts, *vectors], axis=1) == pytest.approx(1, abs=1e-5)
    assert (texts @ vectors.T).argmax(1).tolist() == list(range(len(labelled)))


def test_captions_are_sentences_about_their_own_photos(engine, scenes):
    for scene in scenes:
        assert re.fullmatch(r"((An?|Two) [\w' -]+|Lavender)\.", scene.captions[0].text)
        assert 0.05 < scene.captions[0].confidence < 1
    assert np.mean([len(scene.captions[0].text.split()) for scene in scenes]) >= 5
    similarity = (
        engine.embed_texts([scene.captions[0].text for scene in scenes])
        @ np.stack([s.vector for s in scenes]).T
    )
    assert (similarity.argmax(1) == np.arange(len(scenes))).sum() >= len(scenes) - 2


def test_the_surest_object_is_usually_one_that_is_labelled(labelled, pictures, scenes):
    hits = 0
    for photo, picture, scene in zip(labelled, pictures, scenes, strict=True):
        for best in scene.objects[:1]:
            truth = np.reshape([box for name, box in photo.objects if name == best.category], (-1, 4))
            hits += (
                pairwise_iou(np.array([best.box]), truth * (2 * (picture.width, picture.height))) > 0.5
            ).any()
    assert hits >= len(labelled) / 2


def test_batch_mates_and_threads_change_no_result(engine, pictures, scenes):
    with ThreadPoolExecutor(4) as pool:
        apart = list(pool.map(lambda picture: engine.analyse([picture])[0], pictures))
    for alone, together in zip(apart, scenes, strict=True):
        assert alone.vector @ together.vector >= 0.9999
        assert alone.captions[0].text == together.captions[0].text
        assert (alone.objects, alone.relations) == (together.objects, together.relations)


def test_a_longer_batch_mate_does_not_change_a_texts_vector(engine):
    together = engine.embed_texts(["a cat", "a very long query " * 40, ""])
    assert together[0] @ engine.embed_texts(["a cat"])[0] >= 0.9999
    assert np.isfinite(together).all()


def test_skipping_the_caption_changes_nothing_else(engine, pictures, scenes):
    (scene,) = engine.analyse(pictures[:1], caption=None)
    assert scene.captions == ()
    assert scene.objects == scenes[0].objects
    assert scene.vector @ scenes[0].vector >= 0.9999


def test_a_blank_picture_has_no_objects_but_a_vector_and_a_caption(engine):
    (scene,) = engine.analyse([as_png(Image.new("RGB", (300, 200), "white"))])
    assert (scene.objects, scene.relations) == ((), ())
    assert np.linalg.norm(scene.vector) == pytest.approx(1)
    assert scene.captions[0].text == "A plain background."


def test_nothing_in_gives_nothing_out(engine):
    assert engine.analyse([]) == []
    assert engine.embed_texts([]).shape == (0, 768)


def test_boxes_are_in_the_pixels_of_the_upright_original(engine, pictures, scenes):
    picture, scene = next(
        pair for pair in zip(pictures, scenes, strict=True) if pair[1].objects[0].category == "cat"
    )
    large = picture.image.resize((1500, 600), Image.Resampling.BICUBIC)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (turned,) = engine.analyse([as_png(large.transpose(Image.Transpose.ROTATE_90), exif=exif)], caption=None)

    expected = np.array([scene.objects[0].box]) * (2 * (1500 / picture.width, 600 / picture.height))
    boxes = np.array([thing.box for thing in turned.objects])
    assert pairwise_iou(expected, boxes).max() > 0.8
    assert ((boxes >= 0) & (boxes <= 2 * (1500, 600))).all()


def test_the_engines_ids_are_those_of_its_weights(engine):
    assert (engine.search_id, engine.caption_id) == (
        model_ids.search_id(SHIPPED_WEIGHTS),
        model_ids.caption_id(SHIPPED_WEIGHTS),
    )


def test_serving_and_evaluating_import_no_torch():
    run = python(
        "import sys, scenewise_models.evaluation.command\n"
        "from scenewise_models.engine import Engine, EngineOptions\n"
        "print(Engine(EngineOptions()).dimensions, {'torch', 'transformers'} & set(sys.modules))"
    )
    assert run.stdout == "768 set()\n", run.stderr


def test_without_onnxruntime_the_remedy_is_named():
    run = python(
        "import sys; sys.modules['onnxruntime'] = None\n"
        "from scenewise_models.engine import Engine, EngineOptions\n"
        "Engine(EngineOptions())"
    )
    assert re.search(r'SetupError: .*pip install "\.\[cpu\]"', run.stderr)


@pytest.mark.parametrize("start", [Engine, prepare])
def test_a_folder_without_weights_is_refused(start, tmp_path):
    with pytest.raises(SetupError, match="not a weights folder"):
        start(EngineOptions(weights=tmp_path))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detector": "yolo"}, "'fast', 'detr' or 'detectron2'"),
        ({"runtime": "tensorrt"}, "'onnx' or 'torch'"),
        ({"runtime": "torch", "precision": "int8"}, "int8 runs only on a CPU, with the runtime onnx"),
        ({"detector": "detr", "detr_size": 16}, "greater than or equal to 128"),
        ({"detector": "detectron2"}, "needs a file as --detectron2-config"),
        (
            {"detector": "detectron2", "detectron2_config": FILE, "detectron2_checkpoint": FILE.parent},
            "needs a file as --detectron2-checkpoint; .* is not one",
        ),
    ],
)
def test_a_wrong_choice_stops_the_start_with_the_remedy(settings, message):
    with pytest.raises((SetupError, ValueError), match=message):
        Engine(EngineOptions(device="cpu", **settings))


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--runtime", "torch"], 'pip install ".[train]"'),
        (
            ["--detector=detectron2", f"--detectron2-config={FILE}", f"--detectron2-checkpoint={FILE}"],
            "conda-forge's detectron2",
        ),
    ],
)
def test_a_missing_library_stops_the_start_with_the_remedy_in_one_line(flags, remedy):
    run = python(
        "import sys; sys.modules['torch'] = None; from scenewise.cli import main\n"
        f"main({['prepare', *flags]})"
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert remedy in run.stderr
