"""How the picture's own evidence steers the beam, on numbers small enough to check by hand."""

import numpy as np
import pytest
import torch

from scenewise_models.captioning.beam import BeamOptions
from scenewise_models.captioning.decoding import WordScores, grounded_search
from scenewise_models.captioning.vocabulary import END, START
from scenewise_models.networks.grounding import Grounding

CAT, DOG, PET = 3, 4, 5


def one_word_captions(parents, words):
    """Says "cat" or "dog", and then ends."""
    probabilities = np.zeros((len(words), 6), np.float32)
    probabilities[words == START, CAT], probabilities[words == START, DOG] = 0.6, 0.4
    probabilities[words != START, END] = 1
    return probabilities


def search(grounds):
    return grounded_search(one_word_captions, grounds, BeamOptions(width=2), lambda said, left: [])


def neutral_grounds():
    return WordScores(
        np.ones((2, 6), np.float32), np.zeros((2, 6), np.float32), np.full((2, 6), 4, np.float32)
    )


def test_a_doubted_word_loses_its_probability_in_that_picture_only():
    grounds = neutral_grounds()
    grounds.trust[1, CAT] = 1 / 6
    first, second = search(grounds)
    assert [(one.words, np.exp(one.log_probability)) for one in (first[0], second[0])] == [
        ((CAT,), pytest.approx(0.6)),
        ((DOG,), pytest.approx(0.8)),
    ]


def test_agreement_with_the_picture_reorders_finished_captions_and_leaves_their_likelihood():
    grounds = neutral_grounds()
    grounds.fit[0, DOG] = 0.5
    first, second = search(grounds)
    assert (first[0].words, second[0].words) == ((DOG,), (CAT,))
    assert (first[0].bonus, np.exp(first[0].log_probability)) == pytest.approx((0.5, 0.4))


@torch.no_grad()
def test_trust_follows_the_evidence_and_spares_words_that_name_no_class():
    grounding = Grounding(classes=2, words=6)
    grounding.meanings[0, CAT] = grounding.meanings[1, DOG] = 1
    grounding.presence.weight.zero_()
    grounding.presence.bias.fill_(torch.tensor(0.2).logit())
    grounding.add_words(1)
    whole_picture_and_a_cat = torch.tensor([[1.0, 0.9]]), torch.tensor([[2, 0]])
    trust = grounding(torch.ones(1, 768), *whole_picture_and_a_cat).trust[0]
    assert trust[[CAT, DOG, PET, -1]].tolist() == pytest.approx([1, 0.25, 1, 1])
