"""How the picture's own evidence steers the beam, on numbers small enough to check by hand."""

import numpy as np
import pytest

from scenewise_models.captioning.beam import BeamOptions, beam_search
from scenewise_models.captioning.decoding import reweighted
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.vocabulary import END, START

CAT, DOG, PET = 3, 4, 5


def one_word_captions(parents, words):
    """Says "cat" or "dog", and then ends."""
    probabilities = np.zeros((len(words), 6), np.float32)
    probabilities[words == START, CAT], probabilities[words == START, DOG] = 0.6, 0.4
    probabilities[words != START, END] = 1
    return probabilities


def test_a_doubted_word_loses_its_probability_in_that_picture_only():
    trust = np.ones((2, 6), np.float32)
    trust[1, CAT] = 1 / 6
    first, second = beam_search(reweighted(one_word_captions, trust), 2, BeamOptions(width=2), lambda *_: [])
    assert [(one.words, np.exp(one.totals[-1])) for one in (first[0], second[0])] == [
        ((CAT,), pytest.approx(0.6)),
        ((DOG,), pytest.approx(0.8)),
    ]


def test_trust_follows_the_evidence_and_spares_words_that_name_no_class():
    meanings = np.zeros((2, 6))
    meanings[0, CAT] = meanings[1, DOG] = 1
    one_in_five = np.zeros((2, 768)), np.log([0.25, 0.25])
    grounding = Grounding(*one_in_five, meanings, np.zeros((6, 768)), np.zeros(768)).with_words(
        np.ones((1, 768))
    )
    whole_picture_and_a_cat = np.array([1.0, 0.9]), np.array([2, 0])
    trust = grounding.word_trust(grounding.class_trust(np.ones(768), *whole_picture_and_a_cat))
    assert trust[[CAT, DOG, PET, -1]].tolist() == pytest.approx([1, 0.25, 1, 1])
