from scenewise_models.captioning.vocabulary import UNKNOWN, Vocabulary, split_words


def test_words_are_lower_case_and_keep_hyphens_and_possessives():
    text = "A man\N{RIGHT SINGLE QUOTATION MARK}s double-decker, at 2 caf\u00e9s."
    assert split_words(text) == ["a", "man", "'s", "double-decker", "at", "2", "caf\u00e9s"]


def test_rare_words_are_unknown():
    words = Vocabulary.from_captions(["A dog.", "a dog runs"], min_count=2)
    assert words.words[3:] == ("a", "dog")
    assert words.encode("a dog runs") == [3, 4, UNKNOWN]
