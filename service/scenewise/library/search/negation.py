"""The things that a query rules out, as in "a street with no cars". "A no parking sign" rules out nothing."""

import re

from scenewise.domain.english import PHOTO_WORDS, forms
from scenewise.library.search.wording import ARTICLES, BREAK, LINKS, Claim, Wording, pattern

_NEGATION = pattern(
    r"(?<![^\s(])(?:(?P<firm>(?:but |and )?(?:with no|without|except(?: for)?|excluding)"
    r"|but (?:no|not)|(?:with )?(?=nobody\b))"
    r"|(?:and )?(?P<bare>no|not)|(?P<minus>-(?=[^\W\d])))(?:(?<!\w)|\b) ?"
)
_LACKING = pattern(
    r"\b(?:undated|(?:with no|without(?: an?| any)?|no) (?:dates?|(?P<place>location|gps)))\b(?! on)"
)
_ENDS = (
    LINKS | ARTICLES | {"nor", "is", "are", "that", "taken", "visible", "present", "inside", "nearby", "any"}
)
_WORD = rf"(?!(?:{'|'.join(sorted(_ENDS))})\b)[^\W\d_][\w'-]*"
_THING = pattern(rf"(?:(?:an?|any|the|other) )*({_WORD}(?: {_WORD}){{0,2}})(?! {_WORD})(?![\w'-])")
_MORE = pattern(r",? (?:or|nor) (?:no )?|,? and (?:no |(?!an? |the ))|, no |, (?=\w+,? (?:or|nor|and) )")
_WHERE = pattern(
    r" (?:(?:in|on) (?:it|them|sight|view|the (?:background|picture|photo|frame|shot|way))|at all"
    rf"|visible|present|inside|nearby|(?:around|on|in)(?= ?(?:[,.{BREAK}]|$)))\b"
)
_SAYING = re.compile(r"\b(?:says?|saying|reads?|reading|written|marked|titled|called|words?|text)\b")
_SIGNS = re.compile(r"\b(?:signs?|signage|notices?|stickers?|posters?|banners?|zones?|symbols?|labels?)\b")
_ANYONE = frozenset(("one", "nobody", "anyone", "anybody", "humans", "persons"))
_LOOKS = """
    shirt shirts top clothes clothing shoes pants trousers hair teeth leaves foliage hands arms legs head
    sleeves makeup colour color lid door doors roof wheels end way idea name title fear help
"""
_PART_OF_THE_LOOK = frozenset(_LOOKS.split())
"""A tree with no leaves is a sight that the model knows. Other trees in the picture may have some."""
_VERBS = frozenset(
    ("is", "are", "was", "were", "do", "does", "did", "can", "will", "has", "have", "had", "me")
)
_NOUNS_IN_ING = frozenset(
    ("building", "ceiling", "railing", "painting", "writing", "icing", "frosting", "topping")
)


def claim_negations(wording: Wording) -> None:
    for lack in _LACKING.finditer(wording.open):
        if lack["place"]:
            wording.claim(Claim(*lack.span(), "place", "No place", {"place": {"exists": False}}))
        else:
            wording.claim(Claim(*lack.span(), "date", "No date", {"taken": {"exists": False}}))
    position = 0
    while found := _NEGATION.search(wording.open, position):
        things, position = _things_after(wording.open, found)
        if things and _is_meant(found, things, wording):
            things = list(dict.fromkeys("people" if thing in _ANYONE else thing for thing in things))
            if where := _WHERE.match(wording.open, position):
                position = where.end()
            label = "Without " + " or ".join(things)
            wording.claim(Claim(found.start(), position, "without", label, without=tuple(things)))
        position = max(position, found.start() + 1)


def _things_after(text: str, negation: re.Match[str]) -> tuple[list[str], int]:
    if negation["minus"]:
        word = pattern(r"[\w'-]+").match(text, negation.end())
        return ([word[0]], word.end()) if word else ([], negation.end())
    things, start, end = [], negation.end(), negation.end()
    while thing := _THING.match(text, start):
        things.append(" ".join(word for word in thing[1].split() if word not in PHOTO_WORDS) or thing[1])
        end = thing.end()
        if not (more := _MORE.match(text, end)):
            break
        start = more.end()
    return things, end


def _is_meant(found: re.Match[str], things: list[str], wording: Wording) -> bool:
    before, first = wording.before(found.start()), things[0].split()
    if found["minus"]:
        return True
    is_verb = first[0].endswith("ing") and first[0] not in _NOUNS_IN_ING and len(first) == 1
    if is_verb or _PART_OF_THE_LOOK.intersection(first) or _SIGNS.search(" ".join(first[1:])):
        return False
    if first[-1] in ("allowed", "permitted") or _SAYING.search(wording.open, 0, found.start()):
        return False
    # A room that is empty except for a chair has a chair.
    if ARTICLES.intersection(before[:1]) or ("except" in found[0] and _VERBS.intersection(before) - {"me"}):
        return False
    if found["firm"] is not None:
        return True
    if _SIGNS.search(wording.open) or _VERBS.intersection(before[:1]):
        return False
    # With nothing before it, "no entry" is a saying, whereas "no people" is a wish.
    is_plural = first[-1] in _ANYONE | {"people", "children", "men", "women"} or (
        first[-1].endswith("s") and len(forms(first[-1])[-1]) < len(first[-1])
    )
    return len(first) <= 2 and (is_plural or (len(first) == 1 and found.start() > 0))
