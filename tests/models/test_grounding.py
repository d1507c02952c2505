"""How the picture's own evidence steers the beam, on numbers small enough to check by hand."""

import numpy as np
import pytest

from scenewise_models.captioning.grounding import Grounding

CAT, DOG, PET = 3, 4, 5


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
