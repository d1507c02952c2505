"""The shipped names, and a user's own."""

import re
from collections import Counter

import pytest

from scenewise_models.captioning.people import SENSITIVE_WORDS
from scenewise_models.captioning.vocabulary import split_words
from scenewise_models.errors import SetupError
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.naming.own_names import read_own_names

LEXICON = Lexicon.load()


def own_names(tmp_path, content):
    (tmp_path / "names.txt").write_bytes(content)
    return read_own_names(tmp_path / "names.txt", LEXICON)


def test_there_are_over_ten_thousand_names_and_no_wording_twice():
    all_wordings = Counter(one.lower() for name in LEXICON.names for one in (name.text, *name.synonyms))
    assert sum(not name.is_group for name in LEXICON.names) > 10_000
    assert all_wordings.most_common(1)[0][1] == 1


def test_each_of_the_detectors_classes_has_a_name_with_its_kinds_below_it():
    classes = Manifest.load(SHIPPED_WEIGHTS).classes
    labels = LEXICON.class_labels(classes)
    assert set(labels) == {-1, *range(len(classes))}
    found = {
        name: labels[LEXICON.index[name]]
        for name in ("beagle", "house finch", "computer mouse", "mouse", "cougar")
    }
    assert found == {
        "beagle": classes.index("dog"),
        "house finch": classes.index("bird"),
        "computer mouse": classes.index("mouse"),
        "mouse": -1,
        "cougar": -1,
    }


def test_no_name_or_word_can_give_a_person_an_origin_faith_illness_or_the_like():
    about_people = [name for name in LEXICON.names if name.topic == "people"]
    assert len(about_people) < 150
    assert SENSITIVE_WORDS.isdisjoint(word for name in about_people for word in split_words(name.text))
    assert SENSITIVE_WORDS.isdisjoint(Manifest.load(SHIPPED_WEIGHTS).words)
    never = (
        r"\b(homeless|beggar|prisoner|nun|priest|rabbi|hijab|burqa|kippah|nude|geisha|slave|straitjacket)\b"
    )
    assert not [name.text for name in LEXICON.names if re.search(never, name.text, re.IGNORECASE)]


@pytest.mark.parametrize(
    "content",
    [
        b"Acme X200\nrocking camel\n",
        b"\xef\xbb\xbfAcme X200\r\n\r\nrocking  camel \r\n",
        b"# Our range\nAcme X200\nacme x200\ndog\nrocking camel",
    ],
    ids=["plain", "as Notepad saves it", "with a comment, a repeat and a known name"],
)
def test_a_list_of_own_names_reads_alike_however_it_was_saved(content, tmp_path):
    assert [name.phrase for name in own_names(tmp_path, content)] == ["an Acme X200", "a rocking camel"]


def test_an_own_name_may_stand_under_a_known_one_and_have_fields(tmp_path):
    names = own_names(tmp_path, b"dog\n\tsausage pup\n\t\tmini sausage pup\nwork pants | pair\n")
    lexicon = Lexicon([*LEXICON.names, *names])
    lineage = [lexicon.names[one].text for one in lexicon.lineage(lexicon.index["mini sausage pup"])]
    assert lineage[:3] == ["mini sausage pup", "sausage pup", "dog"]
    assert names[-1].phrase == "a pair of work pants"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "must list from 1 to 50,000 names"),
        (b"caf\xe9\n", "line 1: this is not UTF-8"),
        (b"boot\nclog | wooden\n", "line 2: 'wooden' is none of also, plural"),
        (b"x" * 200, "a name of over 100 characters"),
        (b"x\n" * 50_001, "not 50,001"),
    ],
    ids=["empty", "not UTF-8", "an unknown field", "too long", "too many"],
)
def test_a_bad_list_of_names_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(SetupError, match=message):
        own_names(tmp_path, content)
