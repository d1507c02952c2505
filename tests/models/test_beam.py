from itertools import product
from math import log

import numpy as np
import pytest

from scenewise_models.captioning.beam import BeamOptions, beam_search, late_fusion
from scenewise_models.captioning.vocabulary import END, START

A, B, C = 2, 3, 4


def only_start(picture, said, words_left):
    return [START]


def step_of(model, pictures=1):
    """`model(picture, words so far)` as a Step that, like a decoder, knows the past by `parents`."""
    rows = [(picture,) for picture in range(pictures)]

    def step(parents, words):
        rows[:] = [(*rows[parent], word) for parent, word in zip(parents, words.tolist(), strict=True)]
        return np.array([model(row[0], row[2:]) for row in rows], dtype=np.float32)

    return step


def random_model(seed):
    return lambda picture, said: np.random.default_rng([seed, picture, len(said), *said]).dirichlet(
        np.ones(5)
    )


def every_caption(model, picture, max_words):
    """(words, log-probability), best first."""
    scored = [
        (words, sum(log(model(picture, words[:n])[word]) for n, word in enumerate((*words, END))))
        for length in range(max_words + 1)
        for words in product((A, B, C), repeat=length)
    ]
    return sorted(scored, key=lambda each: -each[1])


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_fused_beam_ranks_as_exhaustive_search_does(seed):
    semantic, spatial = random_model(seed), random_model(seed + 100)
    step = late_fusion(step_of(semantic, 2), step_of(spatial, 2), alpha=0.7)
    found = beam_search(step, 2, BeamOptions(width=40, max_words=3), only_start)

    for picture, hypotheses in enumerate(found):
        expected = every_caption(lambda *at: 0.7 * semantic(*at) + 0.3 * spatial(*at), picture, 3)
        assert [one.words for one in hypotheses] == [words for words, _ in expected]
        assert [one.totals[-1] for one in hypotheses] == pytest.approx([p for _, p in expected], abs=1e-4)


def test_a_beam_finds_the_caption_that_greedy_search_misses():
    table = {(): [0, 0, 0.6, 0.4, 0], (A,): [0.4, 0, 0, 0.3, 0.3], (B,): [0.9, 0, 0.1, 0, 0]}

    def best(width):
        step = step_of(lambda _, said: table.get(said, [1, 0, 0, 0, 0]))
        return beam_search(step, 1, BeamOptions(width), only_start)[0][0]

    assert best(1).words == (A,)
    assert best(2).words == (B,)
    assert best(2).totals == pytest.approx((0, log(0.4), log(0.4 * 0.9)))


def test_pictures_that_finish_at_different_times_get_the_captions_they_get_alone():
    model, options = random_model(7), BeamOptions(width=3, max_words=8)
    together = beam_search(step_of(model, 6), 6, options, only_start)
    for picture, hypotheses in enumerate(together):
        alone = step_of(lambda _, said, picture=picture: model(picture, said))
        assert [hypotheses] == beam_search(alone, 1, options, only_start)
    assert len({max(len(one.words) for one in hypotheses) for hypotheses in together}) > 1


def test_a_caption_avoids_forbidden_words_and_ends_at_the_limit():
    step = step_of(lambda *_: [1e-6, 0.4, 0.3, 0.2, 0.1])
    found = beam_search(step, 1, BeamOptions(width=1, max_words=4), lambda _, said, __: [START, *said[-1:]])
    assert found[0][0].words == (A, B, A, B)


def test_late_fusion_mixes_probabilities_not_their_logarithms():
    semantic, spatial = step_of(lambda *_: [0.9, 0.1, 0.0]), step_of(lambda *_: [0.0, 0.2, 0.8])
    mixed = late_fusion(semantic, spatial, alpha=0.75)(np.array([0]), np.array([START]))
    assert mixed[0] == pytest.approx([0.675, 0.125, 0.2])
