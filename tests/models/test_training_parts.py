import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider as StandardCider
from torch import nn

from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.data.photos import Photo
from scenewise_models.data.relations import PREDICATES, read_relations
from scenewise_models.errors import InputError
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.networks.detector import CELLS, cell_centres
from scenewise_models.training.captions.calibration import logistic_regression
from scenewise_models.training.captions.cider import Cider
from scenewise_models.training.captions.hallucination import Hallucinations
from scenewise_models.training.captions.pointers import Pointers, spans
from scenewise_models.training.captions.synthetic_features import LinearGaussian
from scenewise_models.training.core import loop
from scenewise_models.training.core.augment import Warp
from scenewise_models.training.core.recipe import Recipe, Schedule
from scenewise_models.training.core.targets import Objects, pad_words
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.detection import assign
from scenewise_models.training.scene.relations import relation_examples, relation_loss
from scenewise_models.training.search.keywords import keyword_loss, keywords

CPU = torch.device("cpu")
sentences = st.lists(st.integers(3, 8), min_size=1, max_size=12)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=2, max_size=5))
def test_the_reward_is_the_standard_scorers_cider_d(photos):
    def text(words):
        return " ".join(map(str, words))

    _, expected = StandardCider().compute_score(
        {n: [text(one) for one in references] for n, (_, references) in enumerate(photos)},
        {n: [text(candidate)] for n, (candidate, _) in enumerate(photos)},
    )
    cider = Cider(torch.stack([pad_words([*references, [], []][:3]) for _, references in photos]))
    scores = cider(pad_words([candidate for candidate, _ in photos])[:, None], torch.arange(len(photos)))
    assert scores[:, 0].tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_a_warped_box_covers_the_warped_object():
    torch.manual_seed(0)
    pixels = torch.zeros(16, 100, 100, 3, dtype=torch.uint8)
    pixels[:, 30:60, 40:80] = 255
    warp = Warp.random(16, (0.6, 1.35), CPU)
    boxes, _ = warp.boxes(torch.tensor([0.4, 0.3, 0.8, 0.6]).expand(16, 1, 4))
    assert (warp.scale[:, 0] < 0).any()
    for picture, box in zip(warp.pictures(pixels), boxes[:, 0], strict=True):
        ys, xs = (picture[..., 0] > 160).nonzero().T
        assert [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1] == pytest.approx(
            (100 * box).tolist(), abs=1.1
        )


def test_each_true_box_gets_cells_near_it_even_when_smaller_than_a_cell():
    truth = Objects(
        torch.tensor([[[0.1, 0.1, 0.4, 0.4], [0.71, 0.71, 0.72, 0.72], [0, 0, 0, 0]]]),
        torch.tensor([[0, 1, 0]]),
    )
    centres = cell_centres(CPU)
    guesses = torch.cat([centres - 0.1, centres + 0.1], -1)[None]
    owner, quality = assign(guesses, torch.zeros(1, CELLS**2, 2), truth)
    positive = quality[0] > 0
    assert set(owner[0, positive].tolist()) == {0, 1}
    assert (centres[positive & (owner[0] == 0)] - 0.25).abs().max() < 0.15
    assert (centres[positive & (owner[0] == 1)] - 0.715).abs().max() < 1 / CELLS
    assert quality.max() == pytest.approx(0.2**2 / 0.3**2, abs=1e-4)


def test_synthetic_features_have_the_real_mean_and_spread():
    torch.manual_seed(0)
    x = torch.randn(20_000, 2)
    noise = torch.randn(20_000, 1) * torch.tensor([0.5, -0.25])
    samples = LinearGaussian(x, 2 * x + 1 + noise, ridge=1).sample(
        torch.tensor([[1.0, -1.0]]).expand(20_000, 2), 1.0
    )
    assert samples.mean(0).tolist() == pytest.approx([3, -1], abs=0.03)
    assert samples.T.cov().flatten().tolist() == pytest.approx([0.25, -0.125, -0.125, 0.0625], abs=0.02)


def test_an_unlabelled_pair_rules_out_only_what_its_set_labels(tmp_path):
    objects = [{"name": name, "box": [0, 0, 5, 5]} for name in ("person", "bike", "dog", "cat")]
    relations = [
        {"subject": 0, "predicate": "straddle", "object": 1},
        {"subject": 0, "predicate": "groom", "object": 3},
    ]
    row = {"split": "train", "width": 10, "height": 10, "objects": objects, "relations": relations}
    (tmp_path / "set.jsonl").write_text(json.dumps(row))
    names = ["person", "bicycle", "dog", "cat"]
    examples = relation_examples([read_relations(tmp_path / "set.jsonl")], names, [], [])
    assert examples.judged[0].nonzero().tolist() == [[0, 1], [0, 2]]

    p = torch.zeros(examples.predicates.shape)
    p[..., 0], p[..., 1 + PREDICATES.index("riding")], p[..., 1 + PREDICATES.index("next to")] = 0.5, 0.2, 0.3
    expected = -(torch.tensor(0.2).log() + 0.3 * torch.tensor(0.5 + 0.3).log()) / 1.3
    expected -= torch.tensor(0.2 / (0.2 + 0.3)).log()
    assert relation_loss(p.clamp(min=1e-12).log(), examples).item() == pytest.approx(
        expected.item(), abs=1e-5
    )


def test_an_interrupted_stage_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)

    def train(work, stop_at=None):
        stage, calls = Stage.at(work, "toy", 7), []

        def loss(network):
            calls.append(1)
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            return (network(torch.randn(4, 3)) - 1).square().mean()

        def fit(network):
            loop.fit(network, lambda _: loss(network), Schedule(10, 4, 0.1, 0.1), stage)

        return stage.network(lambda: nn.Linear(3, 2), fit, CPU).weight, len(calls)

    unbroken, _ = train(tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", stop_at=7)
    resumed, steps = train(tmp_path / "broken")
    assert steps == 4
    assert torch.equal(resumed, unbroken)


def test_interrupted_features_resume_at_the_first_missing_row(tmp_path):
    stage, asked = Stage.at(tmp_path, "toy", 0), []

    def compute(rows):
        asked.append(rows.start)
        if asked == [0, 2]:
            raise KeyboardInterrupt
        return {"square": torch.tensor(rows).square().numpy()}

    with pytest.raises(KeyboardInterrupt):
        stage.arrays(5, 2, compute)
    assert stage.arrays(5, 2, compute)["square"].tolist() == [0, 1, 4, 9, 16]
    assert asked == [0, 2, 2, 4]


def test_settings_change_one_value_and_wrong_ones_are_named():
    recipe = Recipe().with_settings(["captions.steps=7", "search.anchor=0.5", "seed=3"])
    assert (recipe.captions.steps, recipe.search.anchor, recipe.seed) == (7, 0.5, 3)
    assert recipe.tuning == Recipe().tuning
    for wrong in ("captions.stops=7", "captions.steps=many", "captions=1"):
        with pytest.raises(InputError, match=wrong):
            Recipe().with_settings([wrong])


def test_the_reward_finds_a_named_thing_that_the_photo_lacks():
    said = ["a hot dog on a plate", "a man and a hot dog", "a puppy", "a sofa"]
    vocabulary, photo = (
        Vocabulary.from_captions(said, 1),
        Photo(0, None, ["a couch"], [("hot dog", (0, 0, 1, 1))]),
    )
    invents = Hallucinations([photo], ["person", "dog", "hot dog", "couch"], vocabulary, CPU)
    found = invents(pad_words([vocabulary.encode(text) for text in said])[None], torch.tensor([0]))
    assert found.tolist() == [[False, True, True, False]]


def test_a_keyword_belongs_to_the_photos_that_say_or_show_it():
    photos = [
        Photo(1, None, ["A dog on the grass"], [("frisbee", (0, 0, 1, 1))]),
        Photo(2, None, ["The dog on a sofa"]),
    ]
    words, shown = keywords(photos, ["frisbee", "zebra"], 1)
    assert (words, shown.tolist()) == (["dog", "frisbee", "zebra"], [[1, 1, 0], [1, 0, 0]])

    chances = torch.tensor([[0.5, 0.5], [0.8, 0.2], [0.1, 0.9]])
    assert keyword_loss(chances.log(), shown.T).item() == pytest.approx(-torch.tensor(0.5 * 0.8).log() / 2)


@pytest.mark.parametrize(
    ("caption", "nodes", "expected"),
    [
        ("two house finches on a branch", ["house finch"], "two <0s> on a branch"),
        ("a dog on a couch", ["couch", "beagle"], "a <1> on a <0>"),
        ("a dog bed", ["beagle"], "a dog bed"),
        ("a plate of food", ["sandwich"], "a plate of food"),
        ("a person on a couch", ["surfer"], "a person on a couch"),
    ],
)
def test_a_pointer_is_the_target_where_a_node_holds_the_name_or_a_finer_one(caption, nodes, expected):
    vocabulary, lexicon = Vocabulary.from_captions([caption], 1), Lexicon.load()
    tokens, _ = Pointers(vocabulary, lexicon).tokens(
        spans(caption, lexicon), [lexicon.index[one] for one in nodes]
    )
    assert " ".join([*vocabulary.words, "<0>", "<0s>", "<1>", "<1s>"][one] for one in tokens) == expected


def test_the_confidences_regression_finds_the_weights_that_made_the_grades():
    torch.manual_seed(0)
    features, weights = (
        torch.randn(20_000, 2).double() * torch.tensor([1, 0.1]),
        torch.tensor([1.0, -20]).double(),
    )
    true = torch.bernoulli((features @ weights).sigmoid())
    assert logistic_regression(features, true).tolist() == pytest.approx(weights.tolist(), rel=0.05)
