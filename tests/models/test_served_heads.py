"""The ONNX heads against the torch networks, on real photos.

Each comparison runs on the shipped folder, and on random weights exported by the code as it stands.
"""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from scenewise_models import model_ids
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.compiling.export_heads import export_heads
from scenewise_models.errors import InputError, SetupError
from scenewise_models.evaluation.parts import PARTS, copy_without
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.naming.lexicon import SHIPPED_NAMES
from scenewise_models.naming.recognition import Recogniser
from scenewise_models.naming.tables import NameTables
from scenewise_models.networks.heads import Heads
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.results import CaptionOptions
from scenewise_models.runtime.graphs import on_host
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.scene.regions import Regions
from scenewise_models.scene.scene_graphs import SceneGraphs
from scenewise_models.scene.semantic_graph import listed_objects, semantic_graph
from scenewise_models.scene.spatial_graph import spatial_graph
from scenewise_models.serving.backbone import Backbone
from scenewise_models.serving.heads import ServedHeads
from scenewise_models.training.captions.validation import torch_writer

TABLES = NameTables.load(SHIPPED_NAMES)
PHOTOS = 5
SIZES = [(200, 100)] * PHOTOS
TEXTS = ["dog", "Two people ride their bicycles past a red bus in the rain.", "ein Hund am Strand"]


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def encoded(photos):
    """The backbone's outputs for real photos, and for TEXTS. The last shows a man and a ball."""
    backbone = Backbone(EngineOptions(), OnnxRuntime("cpu"))
    pixels = np.stack([decode(photos[name]).pixels for name in ("car", "cat", "cup", "dog", "man")])
    pixels[-1, 112:, 112:] = decode(photos["ball"]).pixels[::2, ::2]
    return backbone.pictures(pixels), backbone.texts(TEXTS)


@pytest.fixture(scope="module")
def random_weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    words = list(Vocabulary.from_captions([" ".join(TEXTS)], min_count=1).words)
    names = {"classes": ["cat", "dog"], "other_names": [], "predicates": ["on", "in", "by"], "words": words}
    manifest = replace(Manifest.load(SHIPPED_WEIGHTS), **names, object_floor=0.3, alpha=0.7, house_style=True)
    torch.manual_seed(0)
    heads = Heads(manifest)
    with torch.no_grad():
        for tensor in heads.state_dict().values():
            tensor += 0.03 * torch.randn_like(tensor)  # Many start at zero, which would hide a mistake.
        heads.detector.cell_class.bias.fill_(-1.5)
        heads.relations.impossible.zero_()[:, 0] = 1
        heads.relations.none_shift.fill_(-2)
    manifest.save(folder)
    heads.save(folder)
    shapes = (2, 768), (2,), (2, len(words)), (len(words), 768), (768,)
    Grounding(*(0.03 * torch.randn(shape).numpy() for shape in shapes)).save(folder)
    export_heads(folder)
    return folder


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    cache, runtime = tmp_path_factory.mktemp("cache"), OnnxRuntime("cpu", threads=1)
    yield lambda weights, precision="fp32": ServedHeads(weights, TABLES, cache, precision, runtime)
    shutil.rmtree(cache)


@pytest.fixture(scope="module", params=["shipped", "random"])
def weights(request):
    return SHIPPED_WEIGHTS if request.param == "shipped" else request.getfixturevalue("random_weights")


def analyse(heads, features, *options):
    return heads.scenes(features, heads.detector((), *features), heads.detector.names, SIZES, *options)


def assert_scenes_match_torch(scenes, heads, manifest, grounding, pictures):
    """Torch runs the whole batch with its padding."""
    tokens, pooled = map(torch.from_numpy, pictures)
    patches = heads.regions.patches(tokens)
    regions = heads.regions(patches, pooled, heads.detector(tokens, pooled))
    vectors = heads.hubness(heads.search_picture(regions, pooled)[0])
    relations = heads.relations(patches, regions.boxes, regions.labels).softmax(-1).numpy()
    listed = listed_objects(regions.scores.numpy(), manifest.object_floor)
    edges = semantic_graph(relations, listed)
    spatial = spatial_graph(regions.boxes.numpy(), regions.present.numpy())
    graphs = SceneGraphs(Regions(*map(on_host, regions)), listed, relations, edges, spatial)
    found = Recogniser(TABLES, lambda query: [query @ TABLES.integers.T]).recognise(pictures.pooled)
    writer = torch_writer([heads.caption_semantic, heads.caption_spatial], manifest, grounding, TABLES)
    captions = writer.write(graphs, found, CaptionOptions())

    assert listed.any()
    assert_allclose([scene.vector for scene in scenes], vectors, atol=1e-4)
    for row, scene in enumerate(scenes):
        boxes, scores, labels = (field[row, listed[row]].numpy() for field in regions[1:])
        detected = scene.objects[: len(labels)]  # Naming may rename these, and add the main subject.
        for thing, label in zip(detected, labels, strict=True):
            assert manifest.classes[label] == thing.category or thing.label in [
                tag.name for tag in scene.tags
            ]
        assert_allclose([thing.score for thing in detected], scores, atol=1e-4)
        assert_allclose(
            np.reshape([thing.box for thing in detected], (-1, 4)), boxes * (2 * SIZES[0]), atol=0.02
        )
        assert {
            (one.subject, one.predicate, one.object): one.score for one in scene.relations
        } == pytest.approx(
            {
                (i - 1, manifest.predicates[edges[row, i, j] - 1], j - 1): relations[row, i, j, 1:].max()
                for i, j in np.argwhere(edges[row])
            },
            abs=1e-3,
        )
        assert scene.captions[0].text == captions[row][0].text
        assert scene.captions[0].confidence == pytest.approx(captions[row][0].confidence, rel=1e-3)


def test_served_scenes_equal_the_torch_networks(weights, serve, encoded):
    scenes = analyse(serve(weights), encoded[0])
    assert_scenes_match_torch(
        scenes, Heads.load(weights), Manifest.load(weights), Grounding.load(weights), encoded[0]
    )
    assert any(scene.relations for scene in scenes)


def test_served_text_vectors_equal_the_torch_networks(weights, serve, encoded):
    expected = Heads.load(weights).search_text(*map(torch.from_numpy, encoded[1]))
    served = serve(weights)
    assert_allclose(served.text_vectors(encoded[1]), expected, atol=1e-4)
    assert_allclose(
        served.text_vectors(encoded[1]._make(field[:1] for field in encoded[1])), expected[:1], atol=1e-4
    )


def test_eight_bit_heads_stay_close_to_full_precision(serve, encoded):
    """Rounding may reorder captions that nearly tie, so confidences are compared sentence by sentence."""
    exact, fast = (
        analyse(serve(SHIPPED_WEIGHTS, precision), encoded[0], CaptionOptions(candidates=3))
        for precision in ("fp32", "int8")
    )
    for one, other in zip(exact, fast, strict=True):
        assert one.vector @ other.vector > 0.999
        expected = {caption.text: caption.confidence for caption in one.captions}
        shared = [caption for caption in other.captions if caption.text in expected]
        assert shared
        for caption in shared:
            assert caption.confidence == pytest.approx(expected[caption.text], rel=0.1)


def test_eight_bit_heads_mostly_write_the_same_default_caption(serve, encoded):
    exact, fast = (analyse(serve(SHIPPED_WEIGHTS, precision), encoded[0]) for precision in ("fp32", "int8"))
    same = [one.captions[0].text == other.captions[0].text for one, other in zip(exact, fast, strict=True)]
    assert sum(same) >= 3


def test_pictures_that_share_a_batch_in_eight_bits_get_the_scenes_that_they_get_alone(serve, encoded):
    heads = serve(SHIPPED_WEIGHTS, "int8")
    for row, together in enumerate(analyse(heads, encoded[0])):
        one = encoded[0]._make(field[row : row + 1] for field in encoded[0])
        (alone,) = heads.scenes(one, heads.detector((), *one), heads.detector.names, SIZES[:1])
        assert (alone.objects, alone.relations, alone.tags) == (
            together.objects,
            together.relations,
            together.tags,
        )
        assert alone.captions[0].text == together.captions[0].text
        assert alone.captions[0].confidence == pytest.approx(together.captions[0].confidence, abs=0.005)


def test_graphs_are_small_and_name_no_file(weights):
    graphs = b"".join(path.read_bytes() for path in weights.glob("*.onnx"))
    assert 0 < len(graphs) < 1_500_000
    assert b".py" not in graphs


@pytest.mark.parametrize("part", sorted(set(PARTS) - {"regions"}))
def test_switching_a_part_off_equals_the_network_without_it(part, random_weights, serve, encoded, tmp_path):
    heads, manifest = Heads.load(random_weights), Manifest.load(random_weights)
    manifest, grounding = replace(manifest, **PARTS[part].settings), Grounding.load(random_weights)
    if part == "hubness":
        heads.hubness = torch.nn.Identity()
    if part == "trust":
        grounding = replace(grounding, meanings=0 * grounding.meanings)
    if part.endswith("-edges"):
        (gcn,) = getattr(heads, f"caption_{part.removesuffix('-edges')}").gcns.values()
        gcn.register_forward_pre_hook(lambda _, inputs: (inputs[0], 0 * inputs[1]))
    dropped = {"adapter": {"adapter"}, "affinity-gcn": {"gcn"}, "grus": {"gru", "regions"}}.get(part, set())
    for encoder in (heads.search_picture, heads.search_text):
        encoder.parts = tuple(set(encoder.parts) - dropped)

    served = serve(copy_without(random_weights, [part], tmp_path / "without"))
    scenes = analyse(served, encoded[0])
    assert_scenes_match_torch(scenes, heads, manifest, grounding, encoded[0])
    texts = heads.search_text(*map(torch.from_numpy, encoded[1]))
    assert_allclose(served.text_vectors(encoded[1]), texts, atol=1e-4)


def test_without_regions_the_whole_picture_is_still_captioned(random_weights, serve, encoded, tmp_path):
    for scene in analyse(serve(copy_without(random_weights, ["regions"], tmp_path / "without")), encoded[0]):
        assert len(scene.objects) <= 1 and scene.relations == ()  # Naming may list the main subject.
        assert scene.captions[0].text[0].isupper()
        assert np.linalg.norm(scene.vector) == pytest.approx(1)


def test_both_branches_cannot_be_switched_off(random_weights, tmp_path):
    with pytest.raises(InputError, match="not both"):
        copy_without(random_weights, ["semantic-branch", "spatial-branch"], tmp_path / "without")


@pytest.mark.parametrize(
    ("changed", "same_search", "same_captions"),
    [
        ([], True, True),
        (["spatial-branch"], True, False),
        (["semantic-edges"], True, False),
        (["hubness"], False, True),
        (["regions"], False, False),
    ],
)
def test_an_id_changes_only_with_what_it_covers(
    changed, same_search, same_captions, random_weights, tmp_path
):
    other = copy_without(random_weights, changed, tmp_path / "other")
    assert (model_ids.search_id(other) == model_ids.search_id(random_weights)) is same_search
    assert (model_ids.caption_id(other) == model_ids.caption_id(random_weights)) is same_captions


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "detector.onnx").unlink(), "detector.onnx, which `scenewise train` writes"),
        (lambda folder: (folder / "detector.onnx").write_text("a pointer"), "Cannot read"),
        (lambda folder: (folder / "detector.safetensors").write_text("a pointer"), "Cannot read"),
        (lambda folder: shutil.copy(SHIPPED_WEIGHTS / "detector.safetensors", folder), "does not fit"),
    ],
)
def test_a_damaged_weights_folder_is_named(damage, message, random_weights, serve, tmp_path):
    folder = shutil.copytree(random_weights, tmp_path / "damaged")
    damage(folder)
    with pytest.raises(SetupError, match=message):
        serve(folder)
