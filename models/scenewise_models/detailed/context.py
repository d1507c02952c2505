"""Finds the part of a context that the picture bears out. The rest never reaches SmolVLM."""

import re
from collections.abc import Callable, Sequence

from scenewise_models.naming.tables import Floats

_MOST_CLAUSES, _MOST_WORDS, _MOST_CHARACTERS = 3, 16, 120
_LEAST_AGREEMENT, _BELOW_OUR_NAME = 0.085, 0.025
"""A clause must agree with the picture this well, and nearly as well as our own name for it does."""
_BETWEEN_CLAUSES = re.compile(r"(?<=\w{3})[.!?]\s|[\n|;]|\s[-\u2013\u2014]\s")


def borne_out(context: str, our_name: str, agreements: Callable[[Sequence[str]], Floats]) -> str:
    """Returns the clause that agrees best with the picture, or nothing if none agrees."""
    parts = (" ".join(part.split()[:_MOST_WORDS]) for part in _BETWEEN_CLAUSES.split(context))
    clauses = [part[:_MOST_CHARACTERS].strip('".!? ') for part in parts if re.search(r"\w", part)]
    if not clauses:
        return ""
    ours, *theirs = agreements([our_name, *clauses[:_MOST_CLAUSES]])
    best, clause = max(zip(theirs, clauses, strict=False))
    return clause if best >= max(_LEAST_AGREEMENT, ours - _BELOW_OUR_NAME) else ""


def proper_words(text: str) -> set[str]:
    """Returns the words with a capital or a digit, which SmolVLM may not otherwise say."""
    return {
        word
        for word in re.findall(r"\w[\w'-]*", text)
        if not word.replace("-", "").islower() or re.search(r"\d", word)
    }
