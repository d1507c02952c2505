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
from scenewise_models.captioning.beam import BeamOptions, late_fusion
from scenewise_models.captioning.decoding import WordScores, grounded_search
from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.compiling.export_heads import export_heads
from scenewise_models.engine import SHIPPED_WEIGHTS
from scenewise_models.errors import InputError, SetupError
from scenewise_models.evaluation.parts import PARTS, copy_without
from scenewise_models.manifest import Manifest
from scenewise_models.networks.decoder import State
from scenewise_models.networks.heads import Heads
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.results import CaptionOptions
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.scene.semantic_graph import listed_objects, semantic_graph
from scenewise_models.scene.spatial_graph import spatial_graph
from scenewise_models.serving.backbone import Backbone
from scenewise_models.serving.heads import ServedHeads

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
    manifest = Manifest(["cat", "dog"], [], ["on", "in", "by"], words, 0.3, 0.7, 1.0, 0.0, {})
    torch.manual_seed(0)
    heads = Heads(manifest)
    with torch.no_grad():
        for tensor in heads.state_dict().values():
            tensor += 0.03 * torch.randn_like(tensor)  # Many start at zero, which would hide a mistake.
        heads.detector.cell_class.bias.fill_(-1.5)
        heads.grounding.masses.abs_()
        heads.relations.impossible.zero_()[:, 0] = 1
        heads.relations.none_shift.fill_(-2)
    manifest.save(folder)
    heads.save(folder)
    export_heads(folder)
    return folder


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    cache, runtime = tmp_path_factory.mktemp("cache"), OnnxRuntime("cpu", threads=1)
    yield lambda weights, precision="fp32": ServedHeads(weights, cache, precision, runtime)
    shutil.rmtree(cache)


@pytest.fixture(scope="module", params=["shipped", "random"])
def weights(request):
    return SHIPPED_WEIGHTS if request.param == "shipped" else request.getfixturevalue("random_weights")


def analyse(heads, features, *options):
    return heads.scenes(features, heads.detector((), *features), heads.detector.names, SIZES, *options)


def torch_step(decoder, memory):
    state = decoder.start(memory)

    def step(parents, words):
        nonlocal memory, state
        memory, state = memory.rows(parents), State(*(part[parents] for part in state))
        state, _ = decoder.advance(memory, state, decoder.embed(torch.from_numpy(words)))
        return decoder.logits(state.h2).softmax(-1).numpy()

    return step


def assert_scenes_match_torch(scenes, heads, manifest, pictures, emptied=()):
    """Torch runs the whole batch with its padding. The graphs in `emptied` lose their edges."""
    tokens, pooled = map(torch.from_numpy, pictures)
    patches = heads.regions.patches(tokens)
    regions = heads.regions(patches, pooled, heads.detector(tokens, pooled))
    vectors = heads.hubness(heads.search_picture(regions, pooled)[0])
    relations = heads.relations(patches, regions.boxes, regions.labels).softmax(-1).numpy()
    listed = listed_objects(regions.scores.numpy(), manifest.object_floor)
    edges = semantic_graph(relations, listed)
    graphs = {"semantic": edges, "spatial": spatial_graph(regions.boxes.numpy(), regions.present.numpy())}
    graphs = {name: torch.from_numpy(graph * (name not in emptied)) for name, graph in graphs.items()}
    steps = [
        torch_step(one.decoder, one(regions, graphs))
        for one in (heads.caption_semantic, heads.caption_spatial)
    ]
    words, options = Vocabulary(manifest.words), BeamOptions(length_power=manifest.length_power)
    grounds = WordScores(*(one.numpy() for one in heads.grounding(pooled, regions.scores, regions.labels)))
    captions = grounded_search(late_fusion(*steps, manifest.alpha), grounds, options, words.forbidden)

    assert listed.any()
    assert_allclose([scene.vector for scene in scenes], vectors, atol=1e-4)
    for row, scene in enumerate(scenes):
        boxes, scores, labels = (field[row, listed[row]].numpy() for field in regions[1:])
        assert [thing.label for thing in scene.objects] == [manifest.classes[label] for label in labels]
        assert_allclose([thing.score for thing in scene.objects], scores, atol=1e-4)
        assert_allclose(
            np.reshape([thing.box for thing in scene.objects], (-1, 4)), boxes * (2 * SIZES[0]), atol=0.02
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
        assert scene.captions[0].text.lower() == words.decode(captions[row][0].words) + "."
        confidence = heads.confidence(torch.tensor([captions[row][0].features]), pooled[row, None])
        assert scene.captions[0].confidence == pytest.approx(confidence.item(), rel=1e-3)


def test_served_scenes_equal_the_torch_networks(weights, serve, encoded):
    scenes = analyse(serve(weights), encoded[0])
    assert_scenes_match_torch(scenes, Heads.load(weights), Manifest.load(weights), encoded[0])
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


def test_graphs_are_small_and_name_no_file(weights):
    graphs = b"".join(path.read_bytes() for path in weights.glob("*.onnx"))
    assert 0 < len(graphs) < 1_500_000
    assert b".py" not in graphs


@pytest.mark.parametrize("part", sorted(set(PARTS) - {"regions"}))
def test_switching_a_part_off_equals_the_network_without_it(part, random_weights, serve, encoded, tmp_path):
    heads, manifest = Heads.load(random_weights), Manifest.load(random_weights)
    manifest = replace(manifest, alpha={"semantic-branch": 0, "spatial-branch": 1}.get(part, manifest.alpha))
    if part == "hubness":
        heads.hubness = torch.nn.Identity()
    if neutral := {"trust": ("trust", torch.ones_like), "agreement": ("fit", torch.zeros_like)}.get(part):
        name, fill = neutral
        heads.grounding.register_forward_hook(lambda _, __, out: out._replace(**{name: fill(out.fit)}))
    dropped = {"adapter": {"adapter"}, "affinity-gcn": {"gcn"}, "grus": {"gru", "regions"}}.get(part, set())
    for encoder in (heads.search_picture, heads.search_text):
        encoder.parts = tuple(set(encoder.parts) - dropped)

    served = serve(copy_without(random_weights, [part], tmp_path / "without"))
    scenes = analyse(served, encoded[0])
    assert_scenes_match_torch(scenes, heads, manifest, encoded[0], emptied=[part.removesuffix("-edges")])
    texts = heads.search_text(*map(torch.from_numpy, encoded[1]))
    assert_allclose(served.text_vectors(encoded[1]), texts, atol=1e-4)


def test_without_regions_the_whole_picture_is_still_captioned(random_weights, serve, encoded, tmp_path):
    for scene in analyse(serve(copy_without(random_weights, ["regions"], tmp_path / "without")), encoded[0]):
        assert (scene.objects, scene.relations) == ((), ())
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
