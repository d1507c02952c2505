"""Finds the part of a context that the picture bears out. The rest never reaches SmolVLM."""

import re
from collections.abc import Callable, Sequence

from scenewise_models.detailed.openings import Opening
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.naming.tables import Floats

_MOST_CLAUSES, _MOST_WORDS, _MOST_CHARACTERS = 3, 16, 120
_LEAST_AGREEMENT, _BELOW_OUR_NAME = 0.08, 0.03
"""A clause must agree with the picture this well, and nearly as well as our own name for it does."""
_BETWEEN_CLAUSES = re.compile(r"(?<=\w{3})[.!?]\s|[\n|;]|\s[-\u2013\u2014]\s")
_NAME = re.compile(r"[\w'-]+( [\w'-]+){1,5}")
_NOT_IN_A_NAME = re.compile(
    r"an?|the|our|your|my|this|all|more|of|for|with|in|on|to|and|or|about|is|are|how|why|what|best|top|new|buy"
    r"|shop|meet|see|get|try|choosing|using|buying|finding|making|cleaning|introducing",
    re.IGNORECASE,
)


def borne_out(context: str, our_name: str, agreements: Callable[[Sequence[str]], Floats]) -> str:
    """Returns the clause that agrees best with the picture, or nothing if none agrees."""
    parts = (" ".join(part.split()[:_MOST_WORDS]) for part in _BETWEEN_CLAUSES.split(context))
    clauses = [part[:_MOST_CHARACTERS].strip('".!? ') for part in parts if re.search(r"\w", part)]
    if not clauses:
        return ""
    ours, *theirs = agreements([our_name, *clauses[:_MOST_CLAUSES]])
    best, clause = max(zip(theirs, clauses, strict=False))
    return clause if best >= max(_LEAST_AGREEMENT, ours - _BELOW_OUR_NAME) else ""


def hinted(hint: str, usual: Opening, lexicon: Lexicon) -> Opening:
    """A product's name, such as "Nordby bar stool", begins the draft. Other hints are only in the request."""
    words = hint.split()
    noun, is_plural = lexicon.forms.get(words[-1].lower(), (None, False))
    is_a_name = _NAME.fullmatch(hint) and not any(map(_NOT_IN_A_NAME.fullmatch, words[:-1]))
    if noun is None or not is_a_name:
        return usual._replace(hint=hint, is_second_choice=False)
    name = hint.lower() if hint.lower() in lexicon.forms else " ".join([*words[:-1], words[-1].lower()])
    has_article = not is_plural and lexicon.names[noun].number == "count"
    return Opening(f"A {name}" if has_article else name[0].upper() + name[1:], hint=hint)


def proper_words(text: str) -> set[str]:
    """Returns the words with a capital or a digit, which SmolVLM may not otherwise say."""
    return {
        word
        for word in re.findall(r"\w[\w'-]*", text)
        if not word.replace("-", "").islower() or re.search(r"\d", word)
    }
