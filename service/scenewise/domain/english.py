"""The little English that searching needs: plurals, words that say nothing, and which words are common."""

import gzip
from functools import cache
from pathlib import Path

from scenewise.domain.text import words
from scenewise_models.naming.plurals import pluralise

COMMON_WORDS = Path(__file__).with_name("common_words.txt.gz")
"""These come from SCOWL. NOTICE has its terms, and tools/build_common_words.py rebuilds the list."""

_PHOTO_WORDS = "photo photos photograph photographs picture pictures pic pics image images"
PHOTO_WORDS = frozenset(_PHOTO_WORDS.split())
_STOP_WORDS = """
    a an the of in on at to for from with by and or is are was were s my our me us all any some that
    taken show find please
"""
STOP_WORDS = PHOTO_WORDS.union(_STOP_WORDS.split())
_IRREGULAR = {"men": "man", "women": "woman", "children": "child", "people": "person", "mice": "mouse"}
_IRREGULAR |= {"geese": "goose", "feet": "foot", "teeth": "tooth", "knives": "knife", "leaves": "leaf"}
_IRREGULAR |= {"wolves": "wolf", "calves": "calf", "shelves": "shelf", "scarves": "scarf", "cacti": "cactus"}
_IRREGULAR |= {singular: plural for plural, singular in _IRREGULAR.items()}


def is_common(word: str) -> bool:
    """Tell an ordinary English word, in lower case, from a name or a code."""
    return word in _common_words()


def key_words(text: str) -> list[str]:
    """Return the words that say something, or all of them if none does."""
    found = words(text)
    return [word for word in found if word not in STOP_WORDS] or found


def forms(word: str) -> list[str]:
    """Return the word, with its plural or its singular. A name has no other form: Lucas is not Luca."""
    if word in _IRREGULAR:
        return [word, _IRREGULAR[word]]
    if len(word) < 3 or not is_common(word):
        return [word]
    singulars = [stem for stem in (word[:-1], word[:-2], word[:-3] + "y") if word in _plurals(stem)]
    others = [other for other in singulars if is_common(other)] or filter(is_common, _plurals(word))
    return [word, *others]


def phrase_forms(phrase: str) -> list[str]:
    """Return the key words of a phrase such as "the parked cars", with each form of its last word."""
    *modifiers, noun = key_words(phrase) or [phrase]
    return [" ".join([*modifiers, form]) for form in forms(noun)]


def _plurals(word: str) -> list[str]:
    """The spelling does not tell "photos" from "tomatoes"."""
    return [pluralise(word), word + "es"] if word.endswith("o") else [pluralise(word)]


@cache
def _common_words() -> frozenset[str]:
    return frozenset(gzip.decompress(COMMON_WORDS.read_bytes()).decode().split())
