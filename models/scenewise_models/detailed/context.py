"""Finds the part of a context that the picture bears out. The rest never reaches SmolVLM."""

import re
from collections.abc import Callable, Container, Sequence

from scenewise_models.detailed.openings import Opening, capitalised
from scenewise_models.detailed.wording import COLOURS
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.naming.tables import Floats

_MOST_CLAUSES, _MOST_WORDS, _MOST_CHARACTERS = 3, 16, 120
_LEAST_AGREEMENT, _BELOW_OUR_NAME, _BELOW_NO_COLOUR = 0.075, 0.04, 0.005
_BETWEEN_CLAUSES = re.compile(r"(?<=\w{3})[.!?]\s|[\n|;]|\s[-\u2013\u2014]\s")
_WORD = re.compile(r"\w[\w'-]*")
_NAME = re.compile(r"[\w'-]+( [\w'-]+){1,5}")
_NOT_IN_A_NAME = re.compile(
    r"an?|the|our|your|my|this|all|more|of|for|with|in|on|to|and|or|about|is|are|how|why|what|best|top|new"
    r"|buy|shop|meet|see|get|try|choosing|using|buying|finding|making|cleaning|introducing",
    re.IGNORECASE,
)


def borne_out(
    context: str, our_name: str, nouns: Container[str], agreements: Callable[[Sequence[str]], Floats]
) -> str:
    """Returns the clause that agrees best with the picture, or nothing if it fails any of three checks."""
    parts = (" ".join(part.split()[:_MOST_WORDS]) for part in _BETWEEN_CLAUSES.split(context))
    clauses = [part[:_MOST_CHARACTERS].strip('".!? ') for part in parts if _WORD.search(part)][:_MOST_CLAUSES]
    if not clauses:
        return ""
    best, clause = max(zip(agreements(clauses), clauses, strict=True))
    if best < _LEAST_AGREEMENT:
        return ""
    colourless = " ".join(word for word in clause.split() if word.lower() not in COLOURS)
    ours, unbranded, uncoloured = agreements([our_name, without_brands(clause, clause, nouns), colourless])
    is_the_subject = max(best, unbranded) >= ours - _BELOW_OUR_NAME
    return clause if is_the_subject and best >= uncoloured - _BELOW_NO_COLOUR else ""


def unseen(words: Sequence[str], agreements: Callable[[Sequence[str]], Floats]) -> set[str]:
    """Returns the words that the picture does not bear out one by one.

    A whole heading such as "Using the mask module" can agree with a picture through one of its words.
    """
    if not words:
        return set()
    scores = agreements([f"a photo of {word}" for word in words])
    return {word for word, score in zip(words, scores, strict=True) if score < _LEAST_AGREEMENT}


def hinted(hint: str, usual: Opening, lexicon: Lexicon) -> Opening:
    """A product's name, such as "Nordby bar stool", begins the draft. Other hints are only in the request."""
    *before, last = hint.split()
    noun, is_plural = lexicon.forms.get(last.lower(), (None, False))
    if noun is None or not _NAME.fullmatch(hint) or any(map(_NOT_IN_A_NAME.fullmatch, before)):
        return usual._replace(hint=hint, is_second_choice=False)
    name = " ".join(word.lower() if _is_plain(word, lexicon.forms) else word for word in hint.split())
    has_article = not is_plural and lexicon.names[noun].number == "count"
    return Opening(f"A {name}" if has_article else capitalised(name))


def without_brands(text: str, hint: str, nouns: Container[str]) -> str:
    """A picture cannot bear out a name that the backbone has never met, which would only lower agreement."""
    brands = {word for word in proper_words(hint) if not _is_plain(word, nouns)}
    return " ".join(word for word in text.split() if word.strip(",.") not in brands)


def proper_words(text: str) -> set[str]:
    """Returns the words with a capital or a digit, which SmolVLM may not otherwise say."""
    return {word for word in _WORD.findall(text) if word != word.lower() or re.search(r"\d", word)}


def _is_plain(word: str, nouns: Container[str]) -> bool:
    return word.lower() in nouns or word.lower() in COLOURS
