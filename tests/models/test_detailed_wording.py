"""The rules of detailed captions that need no model."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise_models.detailed.context import borne_out, proper_words
from scenewise_models.detailed.wording import UNSAID, endings, in_neutral_words, polished

WORDS = "a the dog red with and on of is it likely Rome 7 asian we , holding"


def sentences(draft, *, is_whole=True, names=()):
    return [polished(text) for text, _ in endings(draft, 1, is_whole, {"bed", "storm"}, names)]


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("A black and white cat on a bed", ["A black and white cat.", "A black and white cat on a bed."]),
        ("A town with a river running through it", ["A town.", "A town with a river running through it."]),
        ("A path between a wall and a hedge", ["A path between a wall and a hedge."]),
        ("A bridge is shown in this image", ["A bridge."]),
        ("A storm, likely a hurricane", ["A storm."]),
        ("A tower in Paris", ["A tower."]),
        ("A car from 1965", ["A car."]),
        ("A sign that says stop", ["A sign."]),
        ("A crowd with a white man", ["A crowd."]),
        ("A crowd with a dark-skinned boy", ["A crowd."]),
        ("A man with a hat and a hat", ["A man.", "A man with a hat."]),
        ("A man sings and there is", ["A man sings."]),
        ("A owl", ["An owl."]),
        ("A painting of a man sits alone", ["A painting of a man sitting alone."]),
    ],
)
def test_a_draft_ends_only_after_a_whole_phrase_that_may_be_said(draft, expected):
    assert list(dict.fromkeys(sentences(draft))) == expected


def test_an_unfinished_phrase_is_dropped():
    assert sentences("A dog with a large", is_whole=False) == ["A dog."]
    assert sentences("A dog with a shiny, red", is_whole=False) == ["A dog."]


def test_a_proper_name_is_said_only_if_it_was_given():
    assert sentences("A Zenit 12 camera") == []
    assert sentences("A Zenit 12 camera", names=proper_words("the Zenit 12, used")) == ["A Zenit 12 camera."]


@given(
    st.lists(st.sampled_from(WORDS.split())),
    st.booleans(),
)
def test_no_draft_gives_a_sentence_that_dangles_or_holds_a_banned_word(words, is_whole):
    for text in sentences(" ".join(["A", *words]).replace(" ,", ","), is_whole=is_whole):
        said = re.findall(r"\w+", text)
        assert said[-1] not in ("a", "an", "the", "with", "and", "of", "is")
        assert not {*UNSAID, "Rome", "7"} & set(said)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man and a woman with his dog behind her", "Two people with their dog behind them"),
        ("A group of men and women", "A group of people"),
        ("A girl holding her manual", "A child holding their manual"),
        ("A female singer", "A singer"),
    ],
)
def test_neutral_words_keep_the_grammar(text, expected):
    assert in_neutral_words(text) == expected


@given(st.text(max_size=500))
def test_any_context_gives_one_short_line_or_nothing(context):
    hint = borne_out(context, "a dog", (), lambda texts: np.full(len(texts), 0.15))
    assert len(hint) <= 120 and "\n" not in hint
    assert borne_out(context, "a dog", (), lambda texts: np.zeros(len(texts))) == ""
