"""Finds the photos whose read text holds a query, in spite of a misread word or two.

A text is posted under its words, and under each pair of neighbours written as one word. The pairs tell a
phrase from scattered words, and find a word that the reader split. One statement fetches every list.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from string import ascii_lowercase, digits
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from scenewise.domain.english import STOP_WORDS, forms, is_common
from scenewise.domain.text import neighbours, word_sequence
from scenewise.storage.sql.key_sets import PhotoSet
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.schema import postings
from scenewise.storage.sql.terms import END, Source, word_term

_MAX_WORDS, _MAX_RESPELT, _MAX_RESPELT_LETTERS = 24, 4, 20
_MISREAD, _ORDER, _MARGIN = 0.7, 0.2, 0.25
"""A misread word counts this much, word order is this share of a score, and a match is this near the best."""
_ABOUT_TEXT = """
    receipt receipts screenshot screenshots sign signs banner logo poster document text word words
    says saying said reads reading
"""
_OPTIONAL = STOP_WORDS | frozenset(_ABOUT_TEXT.split())
_AMOUNT = re.compile(r"\d[.,]\d\d\b")
_CONFUSED = (("m", "rn"), ("rn", "m"), ("w", "vv"), ("d", "cl"), ("cl", "d"))

_OWN = postings.c.collection_key == sa.bindparam("collection")
_IS_READ = postings.c.term.between(Source.READ.value, Source.READ.value + END)
_ANY = sa.select(postings.c.key).where(_OWN, _IS_READ).limit(1)
_LISTS = sa.select(postings.c.term, sa.func.aggregate_strings(sa.cast(postings.c.key, sa.Text), ","))
_LISTS = _LISTS.where(_OWN, postings.c.term.in_(sa.bindparam("terms"))).group_by(postings.c.term)


class TextMatch(NamedTuple):
    score: float
    """It is 1 if the text holds the query as it is, and lower for words misread, absent or out of order."""
    is_telling: bool
    """The match holds a phrase, a name or a number. Any page may hold a common word or two."""


ListReader = Callable[[list[bytes], list[list[bytes]], list[bytes]], dict[bytes, NDArray[np.int64]]]
"""It returns the keys under each of some terms. It is also told what a good match holds: a spelling of
each word, and every pair."""


def keys_with_text(
    rows: PhotoRows, text: str, among: PhotoSet, read_lists: ListReader | None = None
) -> dict[int, TextMatch]:
    """Without `read_lists`, every list is read whole."""
    sequence = word_sequence(text)[:_MAX_WORDS]
    needed = [place for place, word in enumerate(sequence) if word not in _OPTIONAL] or range(len(sequence))
    if not needed or rows.execute(_ANY).first() is None:
        return {}
    pairs = dict(enumerate(neighbours(sequence)))
    exact = {place: forms(sequence[place]) for place in needed}
    longest = sorted(needed, key=lambda place: -len(sequence[place]))[:_MAX_RESPELT]
    near = {place: set(_misreadings(sequence[place])) for place in longest}
    by_term = {_term(word): word for word in set(pairs.values()).union(*exact.values(), *near.values())}
    if read_lists:
        phrase = [_term(pairs[place]) for place in range(needed[0], needed[-1])]
        spellings = [list(map(_term, {*exact[place], *near.get(place, ())})) for place in needed]
        posted = read_lists(list(by_term), spellings, phrase)
    else:
        as_text = rows.execute(_LISTS, terms=list(by_term))
        posted = {term: np.fromstring(keys, np.int64, sep=",") for term, keys in as_text}
    lists = _Lists({by_term[term]: keys for term, keys in posted.items()})
    if not len(lists.keys):
        return {}

    joined = defaultdict(lambda: lists.holding([]), {at: lists.holding([pair]) for at, pair in pairs.items()})
    whole = np.array([lists.holding(exact[place]) | joined[place - 1] | joined[place] for place in needed])
    found = whole | np.array([lists.holding(near.get(place, ())) for place in needed])
    # A misread word breaks its pairs, which are given the benefit of the doubt.
    misread = defaultdict(int, zip(needed, _MISREAD * (found & ~whole), strict=True))
    # Optional words at either end are usually not part of the phrase.
    inner = [
        np.maximum(joined[place], np.maximum(misread[place], misread[place + 1]))
        for place in range(needed[0], needed[-1])
    ]
    in_order = np.mean(inner, 0) if inner else np.ones(len(lists.keys))
    scores = np.mean(np.where(whole, 1, _MISREAD * found), 0) * (1 - _ORDER + _ORDER * in_order)

    words = [sequence[place] for place in needed]
    has_name = found[[len(word) > 2 and not is_common(word) for word in words]].any(0)
    has_phrase, has_amount = (in_order >= 0.5) & bool(inner), bool(_AMOUNT.search(text))
    is_telling = has_phrase | (has_name & (found.all(0) | has_amount))
    # A receipt is still found if only its shop, or only its total, was read.
    allowed = min(2, (len(words) - 1 + has_amount) // 2)
    is_match = found.all(0) | ((has_name | has_phrase) & ((~found).sum(0) <= allowed))
    is_match &= among.holds(lists.keys)
    is_match &= scores >= scores[is_match].max(initial=0) - _MARGIN
    matches = map(TextMatch, scores[is_match].tolist(), is_telling[is_match].tolist())
    return dict(zip(lists.keys[is_match].tolist(), matches, strict=True))


def _term(word: str) -> bytes:
    return word_term(word, Source.READ)


class _Lists:
    """The postings of some words. `keys` lists every photo that holds any of them."""

    def __init__(self, by_word: dict[str, NDArray[np.int64]]) -> None:
        self._lists = by_word
        self.keys = np.unique(np.concatenate([np.empty(0, np.int64), *self._lists.values()]))

    def holding(self, words: Iterable[str]) -> NDArray[np.bool_]:
        """Tell for each of `keys` whether its photo holds any of these words."""
        held = np.zeros(len(self.keys), bool)
        for word in self._lists.keys() & words:
            held[np.searchsorted(self.keys, self._lists[word])] = True
        return held


def _misreadings(word: str) -> Iterator[str]:
    """Yield what one slip of the reader makes of a word. Another number is no slip.

    Nor is another common word, unless this one is long and rare, and so may itself be mistyped.
    """
    if not 4 <= len(word) <= _MAX_RESPELT_LETTERS:
        return
    others = digits if len(word) < 5 and word.isalpha() else digits + ascii_lowercase
    may_be_mistyped = len(word) > 5 and not is_common(word)
    for place in range(len(word)):
        start, rest = word[:place], word[place:]
        slips = [start + other + rest[1:] for other in others]
        slips += [start + wrong + rest[len(right) :] for right, wrong in _CONFUSED if rest.startswith(right)]
        if len(word) > 5:
            slips += [
                start + rest[1:],
                *(start + rest[0] + extra + rest[1:] for extra in ("i", "l", rest[0])),
            ]
        yield from (slip for slip in slips if not slip.isdigit() and (may_be_mistyped or not is_common(slip)))
