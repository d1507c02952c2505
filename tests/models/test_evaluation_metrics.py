"""Each figure of `scenewise evaluate`, on cases worked by hand."""

import shutil

import numpy as np
import pytest

from scenewise_models.data.photos import Photo
from scenewise_models.data.relations import LabelledScene
from scenewise_models.errors import SetupError
from scenewise_models.evaluation.captions import caption_figures, chair, repeats_a_phrase, stops_mid_phrase
from scenewise_models.evaluation.detection import detection_figures
from scenewise_models.evaluation.edges import edge_figures
from scenewise_models.evaluation.queries import mean_average_precision
from scenewise_models.evaluation.retrieval import recall_figures
from scenewise_models.results import Caption, DetectedObject, Relation, Scene

needs_java = pytest.mark.skipif(
    not shutil.which("java"), reason="needs Java, for COCO's caption scorer: install a JRE"
)


@needs_java
def test_caption_scores_ignore_case_punctuation_and_line_breaks():
    captions = [Caption("One red bus waits.", 1), Caption("Two dogs run fast.", 1)]
    photos = [Photo(0, None, ["one red\rbus, waits"]), Photo(1, None, ["some cats sleep here"])]
    scores = caption_figures(captions, photos, [])
    # The first caption is perfect, which is 1000, and the second shares no word: half of all n-grams match.
    assert scores["cider_d"] == pytest.approx(500)
    assert scores["bleu_4"] == pytest.approx(50)
    assert (scores["mean_words"], scores["distinct"]) == (4, 2)


def test_scoring_captions_without_java_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="needs Java"):
        caption_figures([Caption("A dog.", 1)], [Photo(0, None, ["a dog"])], [])


@pytest.mark.parametrize(
    ("caption", "invents"),
    [
        ("A puppy on a sofa.", False),
        ("Two women on a couch.", True),
        ("A couple of dogs.", False),
        ("A baby dog.", False),
        ("A baby and a dog.", True),
        ("A hot dog.", True),
    ],
)
def test_chair_counts_things_in_neither_a_box_nor_a_reference(caption, invents):
    photo = Photo(0, None, ["asleep on the couch"], [("dog", (0, 0, 1, 1))])
    assert chair([caption], [photo], ["person", "dog", "hot dog", "couch"]) == 100 * invents


@pytest.mark.parametrize(
    ("caption", "stops", "repeats"),
    [
        ("A cat on a bed on a rug.", False, False),
        ("A cat sitting under.", True, False),
        ("A sink and a sink.", False, True),
        ("A red red bus.", False, True),
        ("A cat next to a dog next to a.", True, True),
    ],
)
def test_faulty_captions_are_recognised(caption, stops, repeats):
    assert (stops_mid_phrase(caption), repeats_a_phrase(caption)) == (stops, repeats)


def test_recall_counts_each_text_and_each_pictures_best_text():
    pictures = np.diag([1.0, 5.0])  # Length must not matter.
    texts = np.array([[1, 0.1], [0, 1], [0.5, 1], [1, 0.2], [1, 0.3]])
    recalls = recall_figures(pictures, texts, owners=np.array([0, 0, 1, 1, 1]))
    # Texts 0 and 2 find their picture. Picture 0 finds text 0; picture 1 finds text 1, which is not its own.
    assert recalls["text_to_image"] == {"r1": 40, "r5": 100, "r10": 100}
    assert recalls["image_to_text"] == {"r1": 50, "r5": 100, "r10": 100}


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_vectors_that_say_nothing_score_nothing(value):
    same = np.full((6, 2), value)
    assert recall_figures(same, same, np.arange(6))["text_to_image"] == {"r1": 0, "r5": 0, "r10": 100}


def instances(*boxes):
    """A 320 px photo of dogs, and a second photo that is not scored."""
    notes = [{"image_id": 1, "category_id": 18, "bbox": box} for box in boxes]
    return {
        "images": [{"id": number, "width": 320, "height": 160} for number in (1, 2)],
        "categories": [{"id": 17, "name": "cat"}, {"id": 18, "name": "dog"}],
        "annotations": [*notes, {"image_id": 2, "category_id": 18, "bbox": [0, 0, 99, 99]}],
    }


def test_average_precision_and_sizes_at_cocos_scale():
    # 64 px here is 128 px at COCO's size, which is large; 32 px becomes medium.
    truth = instances([0, 0, 64, 64], [160, 80, 32, 32])
    found = [
        DetectedObject("dog", 0.9, (0.7, 0, 1, 0.5)),
        DetectedObject("dog", 0.8, (0, 0, 0.2, 0.4)),
        DetectedObject("cat", 0.7, (0.5, 0.5, 0.6, 0.7)),
    ]
    # A false box, then one of two dogs: precision 1/2 at 51 of the 101 levels of recall.
    assert detection_figures(truth, {1: found}) == pytest.approx(
        {"ap50": 50 * 51 / 101, "ap50_large": 50, "ap50_medium": 0, "ap50_small": None}
    )


def test_a_detector_that_finds_nothing_scores_zero():
    assert detection_figures(instances([0, 0, 64, 64]), {1: []})["ap50"] == 0


def test_edges_are_judged_beside_the_name_pair_prior():
    person, horse, cup = (0, 0, 0.4, 0.4), (0.2, 0.3, 0.9, 0.9), (0.5, 0, 0.6, 0.1)
    named = [("person", person), ("horse", horse), ("cup", cup)]
    vcoco = [
        LabelledScene(1, "test", named, [(0, "riding", 1), (0, "sitting on", 1), (0, "holding", 2)], []),
        LabelledScene(2, "train", named, [(0, "looking at", 1), (0, "holding", 2)], []),
    ]
    things = [*named, ("horse", (0.2, 0.3, 0.9, 0.8)), ("cup", (0.55, 0, 0.65, 0.1)), ("bowl", cup)]
    relations = (
        Relation(0, "sitting on", 1, 0.9),  # Right.
        Relation(0, "riding", 3, 0.8),  # The same pair again.
        Relation(0, "holding", 4, 0.7),  # IoU 1/3.
        Relation(0, "riding", 5, 0.6),  # The wrong predicate.
        Relation(0, "next to", 2, 0.6),  # Not V-COCO's predicate, so not judged.
        Relation(1, "holding", 2, 0.6),  # Nor is this subject.
    )
    finer = {"horse": "pony", "cup": "mug"}
    objects = tuple(DetectedObject(finer.get(name, name), 0.9, box, name) for name, box in things)
    scene = Scene(np.zeros(1), objects, relations, ())

    assert edge_figures(vcoco, {1: scene}) == {
        "photos": 1,
        "labelled_pairs": 2,
        "model": {"precision": 25, "recall": 50, "edges": 4, "right": 1},
        # It looks at both horses and holds both cups, and knows nothing of bowls.
        "name_pair_prior": {"precision": 25, "recall": 50, "edges": 4, "right": 1},
        "prior_on_model_pairs": {"precision": 0, "recall": 0, "edges": 3, "right": 0},
    }
    assert edge_figures(vcoco, {3: scene}) is None


def test_average_precision_follows_the_ranks_of_the_right_photos():
    pictures, texts = np.array([[1, 0], [1, 1], [0, 1]]), np.array([[1, 0.1], [0, 1]])
    right = np.array([[True, False, True], [False, False, False]])
    assert mean_average_precision(texts, pictures, right) == pytest.approx(100 * (1 + 2 / 3) / 2)
    assert mean_average_precision(texts, pictures, right & False) is None
