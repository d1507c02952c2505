"""The places that a query means. Many are also words, things or people: Nice, Turkey and Florence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from scenewise.domain.details import PLACE_LEVELS
from scenewise.domain.english import PHOTO_WORDS, STOP_WORDS, is_common
from scenewise.domain.filters import any_of
from scenewise.domain.queries import Suggestion
from scenewise.domain.text import name_key
from scenewise.library.search.context import Context
from scenewise.library.search.wording import BREAK, LINKS, TRIP_WORDS, Wording, pattern
from scenewise.places.gazetteer import COUNTRY_SIZE, KnownPlace, places_called

_FIELDS = [f"place.{level}" for level in PLACE_LEVELS]
_MAX_NAME_WORDS, _MAX_LISTED = 4, 6
_TOKEN = pattern(rf"[^\s{BREAK},;!?()]*[^\s{BREAK},;!?().]")
_BETWEEN = pattern(r",? (?:(?:and|or|&) )?(?:in |from )?(?:the )?")
_SHORT = {"US": "usa", "LA": "los angeles", "SF": "san francisco"}
_CUES = frozenset(("in", "from", "near", "around", "at", "across", "visiting"))
_MENTIONS = frozenset(("a", "an", "to", "for", "about", "says", "saying", "reads", "named", "called", "like"))
"""After one of these, a place is only mentioned, as in "a ticket to Lisbon" and "a London bus"."""
_DEPICTIONS = frozenset(("map", "flag", "painting", "drawing", "poster", "postcard", "model", "made"))
_NAMESAKES = ("new", "new south", "north", "northern", "south", "west")
"""Photos from New York hold the word "York"."""


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    key: str
    known: list[KnownPlace]
    is_cued: bool
    is_ordinary: bool
    """The name is also a common word or a thing."""
    is_capitalised: bool
    """Its capital is not just that of the query's first word, or of a title."""


@dataclass(frozen=True)
class _Place:
    start: int
    end: int
    label: str
    condition: dict[str, Any]


def claim_places(wording: Wording, context: Context) -> list[Suggestion]:
    """Return the places that were surely meant but that no photo has. They stay in the query's content."""
    mentions = list(_mentions(wording, context))
    names = [name for mention in mentions for name in _spellings(mention)]
    is_any_held = bool(names) and context.vocabulary.has(_FIELDS, names)
    groups: list[list[_Place]] = []
    absent, end = [], 0
    for mention in mentions:
        if mention.start < end or not _is_meant(mention, wording, context, mentions):
            continue
        if place := _place(mention, wording, context, is_any_held):
            is_listed = groups and _BETWEEN.fullmatch(wording.open, groups[-1][-1].end, place.start)
            if is_listed and len(groups[-1]) < _MAX_LISTED:
                groups[-1].append(place)
            else:
                groups.append([place])
        elif not mention.known:
            continue
        elif mention.is_cued and not context.has({"words": mention.key}):
            absent.append(Suggestion("place", mention.known[0].name, []))
        end = mention.end
    for group in groups:
        # No photo is from both Lisbon and Porto, but some are from Lisbon, Portugal.
        conditions, labels = [place.condition for place in group], [place.label for place in group]
        names_only = [condition.get("or", [condition])[0] for condition in conditions]
        is_one = len(group) > 1 and context.has({"and": names_only})
        label, condition = (
            (", ".join(labels), {"and": conditions}) if is_one else (" or ".join(labels), any_of(conditions))
        )
        wording.claim_condition(group[0].start, group[-1].end, "place", label, condition)
    return absent


def _mentions(wording: Wording, context: Context) -> Iterator[_Mention]:
    """Yield the runs of words that could name a place, by their starts and then the longest first."""
    tokens = list(_TOKEN.finditer(wording.open))
    is_title = wording.typed.istitle() or wording.typed.isupper()
    for number, first in enumerate(tokens):
        if first[0] in STOP_WORDS | LINKS and wording.typed[slice(*first.span())] not in _SHORT:
            continue
        start, is_cued = first.start(), _is_cued(wording.before(first.start()))
        is_capitalised = wording.typed[start].isupper() and start > 0 and not is_title
        is_first = not wording.has_content_besides(start, len(wording.open)) if number < 6 else False
        for last in reversed(tokens[number : number + _MAX_NAME_WORDS]):
            written, typed = wording.open[start : last.end()], wording.typed[start : last.end()]
            if BREAK in written or "," in written or (last is not first and last[0] in STOP_WORDS | LINKS):
                continue
            key = _SHORT.get(typed) or name_key(written)
            is_ordinary = key in context.things or all(map(is_common, key.split()))
            if is_ordinary and not (is_cued or is_capitalised or is_first):
                continue
            known = _known(key, own_name_only=is_ordinary)
            if known or not is_ordinary or is_capitalised:
                yield _Mention(start, last.end(), key, known, is_cued, is_ordinary, is_capitalised)


def _is_cued(before: list[str]) -> bool:
    word, earlier, *_ = [*before[before[:1] == ["the"] :], "", ""]
    if word == "to":
        return earlier in TRIP_WORDS
    return (word in _CUES and earlier not in _DEPICTIONS) or (word == "of" and earlier in PHOTO_WORDS)


@lru_cache(4096)
def _known(key: str, *, own_name_only: bool) -> list[KnownPlace]:
    """GeoNames also calls Dayton "Venice". Another name counts only if it is no place's own."""
    known = sorted(places_called(key), key=lambda place: -place.population)
    own = [place for place in known if name_key(place.name) in (key, f"{key} city")]
    return own or ([] if own_name_only and " " not in key else known[:1])


def _spellings(mention: _Mention) -> list[str]:
    first, _, rest = mention.key.partition(" ")
    other = {"st": "saint", "saint": "st"}.get(first, first)
    names = [mention.key, f"{other} {rest}".strip(), *(name_key(place.name) for place in mention.known)]
    return list(dict.fromkeys(names))


def _is_meant(mention: _Mention, wording: Wording, context: Context, mentions: list[_Mention]) -> bool:
    """Judge by the words around the name. Whether the collection has the place is asked later."""
    before, following = [*wording.before(mention.start), "", ""], wording.next_word(mention.end)
    following = "" if following in TRIP_WORDS and not mention.is_ordinary else following
    if f"{before[0]} {mention.key}" in context.things or f"{mention.key} {following}" in context.things:
        return False
    if not mention.is_cued and (
        not wording.is_terse()
        or before[0] in _MENTIONS
        or before[1] in _DEPICTIONS
        or any(one.type == "kind" for one in wording.claims)
    ):
        return False
    if mention.is_ordinary:
        return _is_a_name_here(mention, wording, context, before, following)
    # Paris Hilton and Michael Jordan are not places.
    beside = {name_key(word) for word in (before[0], following) if word} - STOP_WORDS
    places = {word for other in mentions if other.known for word in other.key.split()}
    strange = [word for word in beside - places if not is_common(word) and word not in context.things]
    if following and wording.typed[mention.end + 1].isupper() and not wording.typed.istitle():
        strange += {name_key(following)} - places
    return not mention.known or all(context.vocabulary.has(["people", *_FIELDS], [word]) for word in strange)


def _is_a_name_here(
    mention: _Mention, wording: Wording, context: Context, before: list[str], following: str
) -> bool:
    is_country = any(place.population == COUNTRY_SIZE for place in mention.known)
    is_thing, has_capital = mention.key in context.things, wording.typed[mention.start].isupper()
    if following and not (following in TRIP_WORDS and (is_country or mention.is_capitalised)):
        return False
    if before[0] == "the" and not (is_country and " " in mention.key) and not mention.is_capitalised:
        return False
    if mention.is_cued:  # A baby in bath is in a tub.
        is_firm = before[0] != "in" or before[1] in PHOTO_WORDS | TRIP_WORDS | {"taken"}
        return (
            mention.is_capitalised
            or is_country
            or not is_thing
            or (is_firm and before[0] in ("in", "from", "to", "near"))
        )
    if wording.has_content_besides(mention.start, mention.end):
        return mention.is_capitalised and not is_thing
    says_photos = wording.open[mention.end :].split()[:1] and not is_country and " " not in mention.key
    if says_photos and wording.open[mention.end :].split()[0] in PHOTO_WORDS:
        return False
    return has_capital or not is_thing or bool(following)


def _place(mention: _Mention, wording: Wording, context: Context, is_any_held: bool) -> _Place | None:
    """A photo is from a place by its position, or because its folder or its keywords say so."""
    key, has = mention.key, context.vocabulary.has
    # Berlin has a quarter called Wedding.
    fields = _FIELDS[1:] if mention.is_ordinary and " " not in key else _FIELDS
    held = [name for name in _spellings(mention) if is_any_held and has(fields, [name])]
    is_surely_one = mention.is_cued and (
        (mention.known and (mention.is_capitalised or not mention.is_ordinary))
        or (mention.is_capitalised and not mention.is_ordinary and wording.before(mention.start)[0] == "in")
    )
    if not (held or (is_surely_one and context.has({"words": key}))):
        return None
    if (is_person := has(["people"], [key])) and not (
        held and wording.before(mention.start)[:1] in (["in"], ["from"], ["near"], ["to"])
    ):
        return None
    by_words: dict[str, Any] = {"words": key} | ({"people": {"ne": key}} if is_person else {})
    if mention.is_ordinary:
        by_words["place"] = {"exists": False}
    elif has(_FIELDS, namesakes := [f"{word} {key}" for word in _NAMESAKES]):
        by_words["not"] = {"place": {"in": namesakes}}
    named = [place.name for place in mention.known if not held or name_key(place.name) in held]
    typed = wording.typed[mention.start : mention.end]
    label = named[0] if named else typed.title() if typed.islower() else typed
    by_position = [{"place": held[0] if len(held) == 1 else {"in": held}}] if held else []
    return _Place(mention.start, mention.end, label, any_of([*by_position, by_words]))
