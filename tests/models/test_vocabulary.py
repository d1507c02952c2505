import pytest

from scenewise_models.captioning.vocabulary import END, START, UNKNOWN, Vocabulary, split_words

WORDS = Vocabulary.from_captions(
    ["a dog's bed and the sink next to cat on table with in black white"], min_count=1
)


def may_follow(said, word, words_left=10):
    number = END if word is None else WORDS.encode(word)[0]
    return number not in WORDS.forbidden(WORDS.encode(said), words_left)


def test_words_are_lower_case_and_keep_hyphens_and_possessives():
    text = "A man\N{RIGHT SINGLE QUOTATION MARK}s double-decker, at 2 caf\u00e9s."
    assert split_words(text) == ["a", "man", "'s", "double-decker", "at", "2", "caf\u00e9s"]


def test_rare_words_are_unknown():
    words = Vocabulary.from_captions(["A dog.", "a dog runs"], min_count=2)
    assert words.words[3:] == ("a", "dog")
    assert words.encode("a dog runs") == [3, 4, UNKNOWN]


def test_decoding_joins_a_possessive_to_its_word():
    assert WORDS.decode(WORDS.encode("A dog's bed.")) == "a dog's bed"


def test_special_tokens_are_never_said():
    assert {START, UNKNOWN} <= set(WORDS.forbidden(WORDS.encode("a dog"), 10))


@pytest.mark.parametrize(
    ("said", "may_end"),
    [
        ("", False),
        ("a dog on", False),
        ("a dog on a", False),
        ("a dog's", False),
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
    ("said", "word", "allowed"),
    [
        ("a dog", "dog", False),
        ("a sink and a", "sink", False),
        ("a sink and the", "sink", False),
        ("a dog bed on the", "dog", True),
        ("a cat on a bed on", "a", True),
        ("a cat next to a dog next to", "a", False),
    ],
)
def test_a_phrase_is_not_repeated(said, word, allowed):
    assert may_follow(said, word) is allowed


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("a umbrella at a airport", "an umbrella at an airport"),
        ("a uniform and a urinal on a one way street", "a uniform and a urinal on a one way street"),
        ("pizza on a table", "pizza on a table"),
    ],
)
def test_the_article_suits_the_next_word(said, written):
    vocabulary = Vocabulary.from_captions([said], min_count=1)
    assert vocabulary.decode(vocabulary.encode(said)) == written
