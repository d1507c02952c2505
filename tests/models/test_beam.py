from itertools import product
from math import log

import numpy as np
import pytest

from scenewise_models.captioning.beam import BeamOptions, Scored, beam_search
from scenewise_models.captioning.vocabulary import END, START

A, B, C = 2, 3, 4


def search(model, options, pictures=1, allows=lambda said, token: True, size=5):
    """Searches `model(picture, words so far)` through a Step that knows the past only by its state."""

    def step(state, beams, allowed, wanted):
        said = [
            [(*state[parent], token) if state else () for parent, token in zip(*row, strict=True)]
            for row in zip(beams.parents, beams.fed.tolist(), strict=True)
        ]
        probabilities = [[model(picture, words) for words in row] for picture, row in enumerate(said)]
        scores = (np.array(probabilities) * beams.weights * allowed).reshape(pictures, -1)
        places = np.argsort(-scores, stable=True)[:, :wanted]
        return Scored(np.take_along_axis(scores, places, 1), places, [one for row in said for one in row])

    def at_place(place, words_left):
        return np.arange(size) != START if words_left else np.arange(size) == END

    return beam_search(step, at_place, [allows] * pictures, options)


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
def test_a_wide_beam_ranks_as_exhaustive_search_does(seed):
    model = random_model(seed)
    for picture, hypotheses in enumerate(search(model, BeamOptions(width=40, max_words=3), pictures=2)):
        expected = every_caption(model, picture, 3)
        assert [one.words for one in hypotheses] == [words for words, _ in expected]
        assert [one.totals[-1] for one in hypotheses] == pytest.approx([p for _, p in expected], abs=1e-4)


def test_a_beam_finds_the_caption_that_greedy_search_misses():
    table = {(): [0, 0, 0.6, 0.4, 0], (A,): [0.4, 0, 0, 0.3, 0.3], (B,): [0.9, 0, 0.1, 0, 0]}

    def best(width):
        return search(lambda _, said: table.get(said, [1, 0, 0, 0, 0]), BeamOptions(width))[0][0]

    assert best(1).words == (A,)
    assert best(2).words == (B,)
    assert best(2).totals == pytest.approx((0, log(0.4), log(0.4 * 0.9)))


def test_pictures_that_finish_at_different_times_get_the_captions_they_get_alone():
    model, options = random_model(7), BeamOptions(width=3, max_words=8)
    together = search(model, options, pictures=6)
    for picture, hypotheses in enumerate(together):
        assert [hypotheses] == search(lambda _, said, picture=picture: model(picture, said), options)
    assert len({max(len(one.words) for one in hypotheses) for hypotheses in together}) > 1


def test_a_caption_avoids_refused_words_and_ends_at_the_limit():
    options, likely = BeamOptions(width=1, max_words=4), [1e-6, 0.4, 0.3, 0.2, 0.1]
    found = search(lambda *_: likely, options, allows=lambda said, token: token not in said[-1:])
    assert found[0][0].words == (A, B, A, B)


def test_the_beam_is_filled_even_if_hundreds_of_likelier_words_are_refused():
    options, likely = BeamOptions(width=2, max_words=1), np.linspace(0.001, 0.003, 500)
    found = search(lambda *_: likely, options, allows=lambda _, token: token <= B, size=500)
    assert [one.words for one in found[0]] == [(B,), (A,)]
