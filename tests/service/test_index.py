from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise.storage.search.vector_index import Mark, VectorIndex


def unit(values):
    return (values / np.linalg.norm(values, axis=-1, keepdims=True)).astype(np.float32)


class Rows:
    """Vectors under the keys 1 to n, and an index over them."""

    def __init__(self, vectors, sample, deleted=()):
        self.vectors, self.deleted, self.reads = vectors, set(deleted), 0
        self.index = VectorIndex(sample)

    def catch_up(self, size):
        stored = range(1, size + 1)
        self.index.catch_up(Mark(), stored, lambda key: [(stored[key:], self.vectors[key:size])])

    def score(self, query, keys):
        self.reads += len(keys)
        return {key: float(self.vectors[key - 1] @ query) for key in keys if key not in self.deleted}

    def recall(self, query, limit):
        hits = list(self.index.scan(query, partial(self.score, query)).best(limit).items())
        scores = self.vectors @ query
        best = [key for key in np.argsort(-scores) + 1 if key not in self.deleted][:limit]
        assert [score for _, score in hits] == pytest.approx(
            sorted((scores[key - 1] for key, _ in hits), reverse=True), abs=1e-5
        )
        assert len(hits) == len(best)
        return len({key for key, _ in hits} & set(best)) / len(best) if best else 1


def library(spread):
    """Clustered pictures in one cone, and texts in another at a cosine of about 0.15 to their cluster."""
    random = np.random.default_rng(0)
    picture_cone, text_cone, *topics = unit(random.standard_normal((42, 768)))
    noise = unit(random.standard_normal((10_040, 768), np.float32))
    pictures = unit(picture_cone + 0.7 * np.repeat(topics, 250, axis=0) + spread * noise[40:])
    return pictures, unit(text_cone + 0.45 * np.array(topics) + 0.8 * noise[:40])


@pytest.mark.parametrize("spread", [0.05, 0.6])
def test_distant_queries_find_the_exact_best_while_reading_few_vectors(spread):
    pictures, texts = library(spread)
    rows = Rows(pictures, pictures[::5])
    rows.catch_up(len(pictures))
    assert np.mean([rows.recall(text, 10) for text in texts]) >= 0.99
    assert rows.reads / len(texts) < 400


def test_levels_fitted_to_one_repeated_photo_still_find_later_ones():
    pictures, texts = library(0.6)
    rows = Rows(pictures, pictures[:1])
    rows.catch_up(len(pictures))
    assert np.mean([rows.recall(text, 10) for text in texts]) >= 0.98


def test_the_list_is_full_when_all_the_best_candidates_were_deleted():
    pictures, texts = library(0.6)
    rows = Rows(pictures, pictures[::5], deleted=np.argsort(-pictures @ texts[0])[:5000] + 1)
    rows.catch_up(len(pictures))
    assert rows.recall(texts[0], 10) >= 0.9


@given(st.lists(st.integers(0, 70), min_size=1, max_size=5), st.integers(1, 400), st.integers(0, 1000))
def test_vectors_added_in_any_groups_are_each_their_own_best_match(groups, limit, seed):
    vectors = unit(np.random.default_rng(seed).standard_normal((sum(groups) + 1, 64)))
    rows = Rows(vectors, vectors[: groups[0] + 1])
    for size in (np.cumsum(groups) + 1).tolist():
        rows.catch_up(size)
        hits = rows.index.scan(vectors[size - 1], partial(rows.score, vectors[size - 1])).best(limit)
        assert next(iter(hits.items())) == (size, pytest.approx(1))
        assert len(hits) == min(limit, size)
