"""A query's text, out of which phrases are claimed until only its content is left."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from scenewise.domain.english import PHOTO_WORDS, STOP_WORDS
from scenewise.domain.queries import Interpretation, Part, PartType
from scenewise.domain.text import words

Span = tuple[int, int]
BREAK = "\0"
"""This takes the place of each character that is claimed or quoted."""
ARTICLES = frozenset(("a", "an", "the"))
TRIP_WORDS = frozenset(("trip", "trips", "holiday", "holidays", "vacation", "visit", "visiting", "weekend"))
_UNSEEN = re.compile(
    rf"(?i)(?<!road )\b(?:{'|'.join(TRIP_WORDS)})\b ?|^(?:the )?(?:north|south|east|west)(?:ern)?$"
)
_JOINING = "in on at to from of for with and or but near around during by since before after"
LINKS = frozenset((*_JOINING.split(), "no", "not", "without", "except"))
"""Each of these ends a noun phrase."""
_FILLERS = "i we took have what did do everything anything every only just shot shots snaps when search see"
_EMPTY = STOP_WORDS | LINKS | frozenset(_FILLERS.split())
_PLAIN = str.maketrans("\u2018\u2019\u2013\u2014\u201c\u201d", "''--\"\"")
pattern: Callable[[str], re.Pattern[str]] = cache(re.compile)

_LEAD = pattern(
    r"(?P<negated>\b(?:but |and )?(?:not|no|with no|without(?: any)?|except(?: for)?|excluding|other than) "
    r"|(?<!\S)-)?(?:\b(?:taken|shot|made) )?"
    r"(?:\b(?:back )?(?:in|on|at|from|of|to|near|around|during|over|with|and) )?"
    r"(?:\b(?:the year|the|an?) )?$"
)
"""The words that lead up to a phrase, and that go with it."""
_LOOSE = rf"(?:[\s,;:.?!()]|(?<!\S)(?:{'|'.join(_JOINING.split())})(?!\S))*"
_REQUEST = r"(?:(?:can you |please )?(?:find|show|search for)(?: me)?(?: all)? )?"
_LOOSE_ENDS = pattern(
    rf"(?i)^{_REQUEST}{_LOOSE}|(?: (?:that )?(?:i|we) took)?{_LOOSE}(?:(?<= )(?:my|our|the))?$"
)
"""What is left hanging at either end once the phrases are cut out."""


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

    def is_capitalised(self, start: int) -> bool:
        """The capitals of a first word, or of a title, say nothing."""
        return (
            start > 0 and self.typed[start].isupper() and not (self.typed.istitle() or self.typed.isupper())
        )

    def has_claimed(self, kind: PartType) -> bool:
        return any(claim.type == kind for claim in self.claims)

    def is_terse(self) -> bool:
        """Tell a few words that were typed to search from a sentence that describes a picture."""
        return len(self.open.replace(BREAK, " ").split()) <= 6

    def has_content_besides(self, *spans: Span) -> bool:
        return not set(words(self.content(*spans))) <= _EMPTY | TRIP_WORDS

    def content(self, *besides: Span) -> str:
        """Return what is left once the claimed phrases, and these spans, are cut out."""
        content = self._cut([*besides, *((claim.start, claim.end) for claim in self.claims)])
        if self.has_claimed("place"):  # A picture does not show that it is of a trip, or of the south.
            content = _tidy(_UNSEEN.sub("", content).strip())
        return _unless_empty(content)

    def lead_up_to(self, start: int) -> re.Match[str]:
        lead = _LEAD.search(self.open, 0, start)
        assert lead  # It matches the empty text.
        return lead

    def claim_condition(self, start: int, end: int, kind: PartType, label: str, condition: Any) -> None:
        """Claim a phrase with the words that lead up to it, which may turn it round, as "not in" does."""
        if (lead := self.lead_up_to(start))["negated"]:
            is_name = not label.startswith(("Before", "Since")) and kind != "kind"
            label, condition = f"Not {label if is_name else label[0].lower() + label[1:]}", {"not": condition}
        self.claim(Claim(lead.start(), end, kind, label, condition))

    def claim(self, claim: Claim) -> None:
        self.open = self.open[: claim.start] + BREAK * (claim.end - claim.start) + self.open[claim.end :]
        self.claims.append(claim)

    def interpretation(self) -> Interpretation:
        claims = sorted(self.claims, key=lambda claim: claim.start)
        return Interpretation(self.content(), list(map(self._part, claims)))

    def _part(self, claim: Claim) -> Part:
        own = self.typed[claim.start : claim.end]
        removed = self._cut([(claim.start, claim.end)], tidy=len(self.claims) == 1)
        literal = f'{self.typed[: claim.start]}"{own}"{self.typed[claim.end :]}'
        return Part(claim.type, own, claim.label, claim.filter, _unless_empty(removed), literal)

    def _cut(self, spans: list[Span], *, tidy: bool = True) -> str:
        cut = {position for span in spans for position in range(*span)}
        kept = (letter for position, letter in enumerate(self.typed) if position not in cut)
        text = " ".join("".join(kept).split())
        return _tidy(text) if tidy else text.strip(",; ")


def _tidy(text: str) -> str:
    return _LOOSE_ENDS.sub("", text)


def _unless_empty(text: str) -> str:
    """An emoji is no word, but says something."""
    says_something = '"' in text or not set(words(text)) <= _EMPTY or not (words(text) or text.isascii())
    return text if says_something else ""
