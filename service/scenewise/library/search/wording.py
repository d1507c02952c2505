"""A query's text, out of which phrases are claimed until only its content is left."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from scenewise.domain.english import PHOTO_WORDS, STOP_WORDS
from scenewise.domain.queries import Interpretation, Part, PartType
from scenewise.domain.text import words

BREAK = "\0"
"""This takes the place of each character that is claimed or quoted."""
ARTICLES = frozenset(("a", "an", "the"))
TRIP_WORDS = frozenset(("trip", "trips", "holiday", "holidays", "vacation", "visit", "visiting", "weekend"))
_LINKS = (
    "in on at to from of for with without and or but not no except near around during by since before after"
)
LINKS = frozenset(_LINKS.split())
"""Each of these ends a noun phrase."""
_FILLERS = "i we took have what did do everything anything every only just shot shots snaps when search see"
_EMPTY = STOP_WORDS | LINKS | frozenset(_FILLERS.split())
_PLAIN = str.maketrans("\u2018\u2019\u2013\u2014\u201c\u201d", "''--\"\"")
pattern = cache(re.compile)

_LEAD = pattern(
    r"(?P<negated>\b(?:but |and )?(?:not|no|with no|without(?: any)?|except(?: for)?|excluding|other than) "
    r"|(?<!\S)-)?(?:\b(?:taken|shot|made) )?(?:\b(?:back )?(?:in|on|at|from|of|to|near|around|during|over) )?"
    r"(?:\b(?:the|an?) )?(?:\byear )?$"
)
_LOOSE = rf"(?:[\s,;:.?!()]|(?<!\S)(?:{'|'.join(sorted(LINKS - {'no', 'not', 'without', 'except'}))})(?!\S))*"
_LOOSE_ENDS = pattern(rf"(?i)^{_LOOSE}|{_LOOSE}$")


@dataclass(frozen=True)
class Claim:
    start: int
    end: int
    type: PartType
    label: str
    filter: dict[str, Any] | None = None
    without: tuple[str, ...] = ()


class Wording:
    def __init__(self, query: str) -> None:
        self.typed = " ".join(query.split())
        # Positions must agree with `typed`, and one capital, the dotted I, has two characters in lower case.
        plain = self.typed.translate(_PLAIN).replace("\u0130", "I").lower()
        self.open = re.sub(r'"[^"]*"', lambda quoted: BREAK * len(quoted[0]), plain)
        """The text in lower case, less what is claimed or quoted."""
        self.claims: list[Claim] = []

    def before(self, start: int) -> list[str]:
        """Return the words back to the last break or comma, the nearest first."""
        return re.split(f"[{BREAK},;]", self.open[:start])[-1].split()[::-1]

    def next_word(self, end: int) -> str:
        """Return the word that goes on with the same noun phrase, or ""."""
        found = pattern(r" ([^\W_][\w'-]*)").match(self.open, end)
        return found[1] if found and found[1] not in LINKS | PHOTO_WORDS | {"taken"} else ""

    def is_terse(self) -> bool:
        """Tell a few words that were typed to search from a sentence that describes a picture."""
        return len(self.open.replace(BREAK, " ").split()) <= 6

    def has_content_besides(self, start: int, end: int) -> bool:
        rest = self._cut([(start, end), *((claim.start, claim.end) for claim in self.claims)])
        return not set(words(rest)) <= _EMPTY | TRIP_WORDS

    def claim_condition(self, start: int, end: int, kind: PartType, label: str, condition: Any) -> None:
        """Claim a phrase with the words that lead up to it, which may turn it round, as "not in" does."""
        lead = _LEAD.search(self.open, 0, start)
        assert lead  # It matches the empty text.
        if lead["negated"]:
            is_name = not label.startswith(("Before", "Since")) and kind != "kind"
            label, condition = f"Not {label if is_name else label[0].lower() + label[1:]}", {"not": condition}
        self.claim(Claim(lead.start(), end, kind, label, condition))

    def claim(self, claim: Claim) -> None:
        self.open = self.open[: claim.start] + BREAK * (claim.end - claim.start) + self.open[claim.end :]
        self.claims.append(claim)

    def interpretation(self) -> Interpretation:
        claims = sorted(self.claims, key=lambda claim: claim.start)
        has_place = any(claim.type == "place" for claim in claims)
        content = self._cut([(claim.start, claim.end) for claim in claims])
        if has_place:  # A picture does not show that it is of a trip.
            content = _tidy(" ".join(word for word in content.split() if word.lower() not in TRIP_WORDS))
        return Interpretation(_unless_empty(content), list(map(self._part, claims)))

    def _part(self, claim: Claim) -> Part:
        before, own, after = (
            self.typed[: claim.start],
            self.typed[claim.start : claim.end],
            self.typed[claim.end :],
        )
        removed = self._cut([(claim.start, claim.end)], tidy=len(self.claims) == 1)
        return Part(
            claim.type, own, claim.label, claim.filter, _unless_empty(removed), f'{before}"{own}"{after}'
        )

    def _cut(self, spans: list[tuple[int, int]], *, tidy: bool = True) -> str:
        text = self.typed
        for start, end in sorted(spans, reverse=True):
            text = text[:start] + text[end:]
        text = " ".join(text.split())
        return _tidy(text) if tidy else text.strip(",; ")


def _tidy(text: str) -> str:
    return _LOOSE_ENDS.sub("", text)


def _unless_empty(text: str) -> str:
    """An emoji is no word, but says something."""
    says_something = '"' in text or not set(words(text)) <= _EMPTY or not (words(text) or text.isascii())
    return text if says_something else ""
