"""The rules that keep captions whole. In these cases "<0>" copies name 0, and "<0s>" its plural."""

from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.rules import PictureRules, Rules
from scenewise_models.captioning.vocabulary import END, START, UNKNOWN, Vocabulary
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.naming.lexicon import Lexicon

LEXICON = Lexicon.load()
WORDS = Vocabulary(Manifest.load(SHIPPED_WEIGHTS).words)
GRAMMAR = Grammar(WORDS, LEXICON)
RULES = Rules(GRAMMAR, LEXICON, name_nodes=2, house_style=False)
POINTERS = {text: len(WORDS) + number for number, text in enumerate(["<0>", "<0s>", "<1>", "<1s>"])}


def tokens(text):
    found = [POINTERS.get(word) or WORDS.ids[word] for word in text.split()]
    assert UNKNOWN not in found
    return found


def numbers(*names):
    return [LEXICON.index[name.lower()] for name in names]


def allowed(said, token, names, words_left=10):
    return bool(RULES.at_place(len(said), words_left)[token]) and PictureRules(RULES, names).allows(
        said, token
    )


def may_follow(said, word, *names, words_left=10):
    return allowed(tuple(tokens(said)), END if word is None else tokens(word)[0], numbers(*names), words_left)


def written(said, *names):
    return " ".join(word for word, _ in GRAMMAR.words(tokens(said), numbers(*names)))


def test_special_tokens_are_never_said():
    assert not any(allowed(tokens("a dog"), token, []) for token in (START, UNKNOWN))


@pytest.mark.parametrize(
    ("said", "may_end"),
    [
        ("", False),
        ("a dog on", False),
        ("a dog on a", False),
        ("a dog 's", False),
        ("a dog on a bed", True),
        ("a dog on a black and white", False),
        ("a dog in black and white", True),
    ],
)
def test_a_caption_cannot_end_mid_phrase(said, may_end):
    assert may_follow(said, None) is may_end


def test_the_last_place_is_kept_for_a_word_that_can_end_the_caption():
    assert not may_follow("a dog", "on", words_left=1)
    assert may_follow("a dog", "bed", words_left=1)


@pytest.mark.parametrize(
    ("said", "word", "names", "allowed"),
    [
        ("a dog", "dog", [], False),
        ("a sink and a", "sink", [], False),
        ("a sink and the", "sink", [], False),
        ("a dog bed on the", "dog", [], True),
        ("a cat on a bed on", "a", [], True),
        ("a cat next to a dog next to", "a", [], False),
        ("a <0> next to a", "dog", ["beagle"], False),
        ("a <0> next to two", "<0s>", ["beagle"], False),
        ("a dog sitting with a", "<0>", ["beagle"], False),
        ("an insect", "<0>", ["ladybug"], False),
        ("a <0> next to a", "<1>", ["beagle", "goose"], True),
        ("a white and black", "on", [], False),
        ("a small", "sitting", [], False),
        ("a black", "man", [], False),
        ("a white", "<0>", ["surfer"], False),
        ("a black", "dog", [], True),
        ("a <0> in a", "park", ["park bench"], False),
        ("a bathroom with a", "<0>", ["bathroom sink"], False),
        ("a military", "<0>", ["military vehicle"], False),
        ("a brown", "<0>", ["brown bear"], False),
        ("a man on top of", "<0>", ["rock climbing"], False),
        ("two dogs <0> with a", "dog", ["running"], False),
    ],
)
def test_no_phrase_is_repeated_or_broken_and_no_person_gets_a_colour(said, word, names, allowed):
    assert may_follow(said, word, *names) is allowed


@pytest.mark.parametrize(
    ("said", "names", "expected"),
    [
        ("a umbrella at a airport", [], "an umbrella at an airport"),
        ("a uniform and a urinal on a one way street", [], "a uniform and a urinal on a one way street"),
        ("a dog 's bed", [], "a dog's bed"),
        ("a <0> on a <1>", ["owl", "hourglass"], "an owl on an hourglass"),
        ("an <0s> on a branch", ["German shepherd"], "a German shepherd on a branch"),
        ("two white <0> swimming", ["goose"], "two white geese swimming"),
        ("a group of <0s>", ["butterfly"], "a group of butterflies"),
        ("a couple of <0> on a rock", ["snake"], "a couple of snakes on a rock"),
        ("a <0> <1> on top of a green field", ["hound", "running"], "a hound running in a green field"),
        ("a cat on top of a car on the street", [], "a cat on top of a car on the street"),
        ("a blue <0> on a bed", ["jeans"], "a pair of blue jeans on a bed"),
        ("a pair of <0>", ["scissors"], "a pair of scissors"),
        ("a <0> on a plate", ["rice"], "rice on a plate"),
        ("a <0> field", ["rice"], "a rice field"),
        ("two men holding <0>", ["rice"], "two men holding rice"),
        ("a <0> in the sky", ["moon"], "the moon in the sky"),
    ],
)
def test_articles_and_plurals_suit_each_name(said, names, expected):
    assert written(said, *names) == expected


@pytest.mark.parametrize(
    "phrases",
    [
        "a <0> | sitting on a branch | in the snow",
        "a close up of a <0> | on top of a table",
        "a stone building | next to a snow covered slope",
        "a truck | parked in front of a living room",
        "an orange and white cat | and a dog",
        "a man | <1> | on a mountain",
        "a bunk bed | in a room",
        "a man | with his arm around a woman",
    ],
)
def test_a_caption_is_cut_only_where_it_is_whole(phrases):
    lengths = [len(phrase.split()) for phrase in phrases.split(" | ")]
    ends = GRAMMAR.phrase_ends(tokens(phrases.replace("| ", "")), numbers("owl", "rock climbing"))
    assert ends == list(accumulate(lengths))


@pytest.mark.parametrize(
    ("word", "opens"),
    [("a", True), ("two", True), ("people", True), ("<0s>", True), ("black", False), ("<0>", False)],
)
def test_a_caption_cannot_begin_without_its_article(word, opens):
    assert may_follow("", word, "owl") is opens


@given(st.integers(0, len(LEXICON) - 1), st.sampled_from(["a <0>", "an <0s>"]))
def test_any_name_alone_is_said_as_the_lexicon_says_it(name, said):
    assert written(said, LEXICON.names[name].text) == LEXICON.names[name].phrase
