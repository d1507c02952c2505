"""The encoding of words and values. Stored postings depend on it, so a change needs a migration."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise.storage.sql.terms import value_term, words

NUMBERS = st.integers(-(2**100), 2**100) | st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("São PAULO, Straße", {"sao", "paulo", "strasse"}),
        ("2024/IMG_2041.JPG", {"2024", "img", "2041", "jpg"}),
        ("里斯本 trip 海", {"里斯", "斯本", "trip", "海"}),
    ],
)
def test_words_lose_their_case_accents_and_punctuation(text, expected):
    assert words(text) == expected


@given(st.tuples(NUMBERS, NUMBERS) | st.tuples(st.text(max_size=60), st.text(max_size=60)))
def test_terms_sort_as_their_values_do(pair):
    (first, second), (one, other) = pair, (value_term("field", value) for value in pair)
    assert (one < other, one == other) == (first < second, first == second)
