"""The encoding of words and values. Stored postings depend on it, so a change needs a migration."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise.domain.english import forms
from scenewise.domain.text import indexed_words, words
from scenewise.storage.sql.terms import value_term

NUMBERS = st.integers(-(2**100), 2**100) | st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("São PAULO, Straße", {"sao", "paulo", "strasse"}),
        ("2024/IMG_2041.JPG", {"2024", "img", "2041", "jpg"}),
        ("里斯本 trip 海", {"里斯", "斯本", "trip", "海"}),
        ("Tromsø Łódź İzmir", {"tromso", "lodz", "izmir"}),
        ("ﾊﾞｽ ハス мой ёж दिल्ली 서울", {"バス", "ハス", "мой", "еж", "दिल्ली", "서울"}),
    ],
)
def test_words_lose_their_case_accents_and_punctuation_but_no_mark_that_changes_them(text, expected):
    assert set(words(text)) == expected


def test_a_text_is_also_found_by_its_numbers_and_single_characters_but_a_hash_is_not():
    assert indexed_words("DSC04417.JPG") == {"dsc04417", "dsc4417", "dsc", "04417", "4417", "jpg"}
    assert indexed_words("王小明") == {"王小", "小明", "王", "小", "明"}
    assert indexed_words("4417a3b2") == {"4417a3b2"}


@pytest.mark.parametrize(
    "pair", ["dog dogs", "puppy puppies", "beach beaches", "horse horses", "child children"]
)
def test_a_singular_and_its_plural_find_each_other_but_two_names_do_not(pair):
    singular, plural = pair.split()
    assert plural in forms(singular) and singular in forms(plural)
    assert (forms("lucas"), forms("james")) == (["lucas"], ["james"])


@given(st.tuples(NUMBERS, NUMBERS) | st.tuples(st.text(max_size=60), st.text(max_size=60)))
def test_terms_sort_as_their_values_do(pair):
    (first, second), (one, other) = pair, (value_term("field", value) for value in pair)
    assert (one < other, one == other) == (first < second, first == second)
