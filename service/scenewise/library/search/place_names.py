"""The words of a query that could name a place, judged by the words around them.

Many places are also words, things or people: Nice, Turkey and Florence.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from scenewise.domain.details import PLACE_LEVELS
from scenewise.domain.english import PHOTO_WORDS, STOP_WORDS, is_common
from scenewise.domain.text import name_key
from scenewise.library.search.context import Context
from scenewise.library.search.wording import BREAK, LINKS, TRIP_WORDS, Wording, pattern
from scenewise.places.gazetteer import COUNTRY_SIZE, KnownPlace, places_called

NAMED_LEVELS = [f"place.{level}" for level in PLACE_LEVELS]
_MAX_NAME_WORDS = 4
_TOKEN = pattern(rf"[^\s{BREAK},;!?()]*[^\s{BREAK},;!?().]")
_SMALL_WORDS = STOP_WORDS | LINKS
_INITIALS = {"US": "usa", "LA": "los angeles", "SF": "san francisco"}
_CUES = frozenset(("in", "from", "near", "around", "at", "across", "visiting"))
_MENTIONS = frozenset(("a", "an", "to", "for", "about", "says", "saying", "reads", "named", "called", "like"))
"""After one of these, a place is only mentioned, as in "a ticket to Lisbon" and "a London bus"."""
_DEPICTIONS = frozenset(("map", "flag", "painting", "drawing", "poster", "postcard", "model", "made"))


@dataclass(frozen=True)
class PlaceName:
    start: int
    end: int
    key: str
    known: list[KnownPlace]
    """What the gazetteer calls so. It lacks the names of small towns and counties."""
    cue: str
    """The word before it that asks for a place, such as "in", or ""."""
    is_ordinary: bool
    """It is also a common word or a thing."""
    is_capitalised: bool

    def spellings(self) -> list[str]:
        first, _, rest = self.key.partition(" ")
        other = {"st": "saint", "saint": "st"}.get(first, first)
        known = (name_key(place.name) for place in self.known)
        return list(dict.fromkeys([self.key, f"{other} {rest}".strip(), *known]))


def place_names(wording: Wording, context: Context) -> list[PlaceName]:
    """They are in the query's order, and may overlap. Of those that begin together, the longest is first."""
    candidates = list(_candidates(wording, context))
    known = {word for name in candidates if name.known for word in name.key.split()}
    return [name for name in candidates if _is_meant(name, wording, context, known)]


def _candidates(wording: Wording, context: Context) -> Iterator[PlaceName]:
    tokens, is_first = list(_TOKEN.finditer(wording.open)), True
    for number, first in enumerate(tokens):
        if first[0] in _SMALL_WORDS and wording.typed[slice(*first.span())] not in _INITIALS:
            continue
        start, cue = first.start(), _cue(wording.before(first.start()))
        is_capitalised = wording.is_capitalised(start)
        for last in reversed(tokens[number : number + _MAX_NAME_WORDS]):
            written = wording.open[start : last.end()]
            if BREAK in written or "," in written or (last is not first and last[0] in _SMALL_WORDS):
                continue
            key = _INITIALS.get(wording.typed[start : last.end()]) or name_key(written)
            is_ordinary = key in context.things or all(map(is_common, key.split()))
            known = _known(key, is_ordinary) if cue or is_capitalised or is_first or not is_ordinary else []
            if known or is_capitalised or not is_ordinary:
                yield PlaceName(start, last.end(), key, known, cue, is_ordinary, is_capitalised)
        is_first = is_first and first[0] in TRIP_WORDS


def _cue(before: list[str]) -> str:
    """The cue of "a trip to" and "taken in" is "from", which no word but a place follows."""
    word, earlier, *_ = [*before[before[:1] == ["the"] :], "", ""]
    if (word in ("to", "in") and earlier in TRIP_WORDS) or (
        word == "in" and earlier in {"taken", *PHOTO_WORDS}
    ):
        return "from"
    is_cue = (word in _CUES and earlier not in _DEPICTIONS) or (word == "of" and earlier in PHOTO_WORDS)
    return word if is_cue else ""


@lru_cache(4096)
def _known(key: str, is_ordinary: bool) -> list[KnownPlace]:
    """GeoNames also calls Dayton "Venice". Another name counts only if it is no place's own."""
    known = sorted(places_called(key), key=lambda place: -place.population)
    own = [place for place in known if name_key(place.name) in (key, f"{key} city")]
    return own or ([] if is_ordinary and " " not in key else known[:1])


def _is_meant(name: PlaceName, wording: Wording, context: Context, known_words: set[str]) -> bool:
    previous, earlier, *_ = [*wording.before(name.start), "", ""]
    following = wording.next_word(name.end)
    if context.is_in_a_thing(previous, name.key, following):
        return False
    is_mentioned = previous in _MENTIONS or earlier in _DEPICTIONS or wording.has_claimed("kind")
    if not name.cue and (is_mentioned or not wording.is_terse()):
        return False
    if name.is_ordinary:
        return (previous != "the" or name.is_capitalised or " " in name.key) and _is_a_name(
            name, wording, context
        )
    # Paris Hilton and Michael Jordan are not places, but "Emma Lisbon" has one.
    beside = {name_key(word) for word in (previous, following) if word} - STOP_WORDS
    names = {word for word in beside if not is_common(word) and word not in context.things}
    if following and wording.is_capitalised(name.end + 1):
        names.add(name_key(following))
    strange = names - known_words if name.known else ()
    return all(context.vocabulary.has(["people", *NAMED_LEVELS], [word]) for word in strange)


def _is_a_name(name: PlaceName, wording: Wording, context: Context) -> bool:
    """Tell the town from the word in "photos from Bath" and "baby in bath"."""
    is_country = any(place.population == COUNTRY_SIZE for place in name.known)
    is_thing = name.key in context.things
    following, *_ = [*wording.open[name.end :].split(), ""]
    if following in TRIP_WORDS | PHOTO_WORDS:  # "Turkey holiday" has a place, and "nice photos" has none.
        return is_country or name.is_capitalised or " " in name.key
    if wording.next_word(name.end):
        return False
    if name.cue:
        return name.is_capitalised or is_country or not is_thing or name.cue in ("from", "near")
    if wording.has_content_besides((name.start, name.end)):
        return name.is_capitalised and not is_thing
    return wording.typed[name.start].isupper() or not is_thing
