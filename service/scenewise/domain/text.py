"""How texts are split into words and compared. Stored postings depend on this: a change needs a migration."""

import re
import unicodedata
from itertools import pairwise

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
_UNSPACED += "\U00020000-\U0003134f"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words."""
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+)")
"""The vowel signs of Indian scripts are part of their words, although they are not letters."""
_OPTIONAL_MARKS = re.compile(
    "(?<!\u0438)[\u0300-\u036f]+|(?<=\u0438)[\u0300\u0301]|[\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0655\u0670]"
)
"""People leave out accents, and the vowel points of Hebrew and Arabic. Other marks make another word."""
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_INNER_MARKS = re.compile(r"(?<=\d)[.,:](?=\d)|(?<=\w)['\u2019](?=\w)")
_RUNS = re.compile(r"\d+|\D+")
_MAX_RUNS = 3
"""A word that changes more often between letters and digits is a hash, whose parts mean nothing."""


def fold(text: str) -> str:
    """Drop case, and the marks that do not change a word."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_STROKED)


def name_key(name: str) -> str:
    """Names are compared without their case, accents and punctuation."""
    return " ".join(run or word for run, word in _WORD.findall(fold(name))) or name


def words(text: str) -> list[str]:
    """Return the words to look for. In a script with no spaces, each pair of characters is a word."""
    return list(dict.fromkeys(_split(text)))


def word_sequence(text: str) -> list[str]:
    """Return the words in their order. An amount or a time is one word, and so is "we're"."""
    return _split(_INNER_MARKS.sub("", text))


def _split(text: str) -> list[str]:
    found = []
    for run, word in _WORD.findall(fold(text)):
        found += [word] if word else [run[start : start + 2] for start in range(max(1, len(run) - 1))]
    return found


def neighbours(sequence: list[str]) -> list[str]:
    """Return each pair of neighbouring words, written as one."""
    return list(map("".join, pairwise(sequence)))


def read_words(text: str) -> set[str]:
    """Return the words that find a picture's text."""
    sequence = word_sequence(text)
    return indexed_words(text).union(sequence, neighbours(sequence))


def indexed_words(text: str) -> set[str]:
    """Return the words that find a text. They include its single characters, and the 4417 of DSC04417."""
    found = set()
    for word in words(text):
        found.add(word)
        if not word.isascii() and _WORD.findall(word)[0][0]:
            found.update(word)
        elif not word.isalpha() and len(runs := _RUNS.findall(word)) <= _MAX_RUNS:
            unpadded = [run.lstrip("0") or "0" for run in runs]
            found.update(part for part in (*runs, *unpadded, "".join(unpadded)) if len(part) > 1)
    return found
