"""The places that a query means, among those that the collection has."""

from dataclasses import dataclass
from typing import Any

from scenewise.domain.english import key_words
from scenewise.domain.filters import MAX_WORDS, any_of
from scenewise.domain.text import name_key
from scenewise.library.search.context import Context
from scenewise.library.search.place_names import NAMED_LEVELS, PlaceName, place_names
from scenewise.library.search.wording import Wording, pattern

_MAX_LISTED = 6
"""A longer list could exceed a filter's limit of clauses."""
_BETWEEN = pattern(r",? (?:(?:and|or|&) )?(?:in |from )?(?:the )?")
_NAMESAKES = ("new", "new south", "north", "northern", "south", "west")
"""Photos from New York hold the word "York"."""


@dataclass(frozen=True)
class _Place:
    name: PlaceName
    label: str
    ways: list[dict[str, Any]]
    """A photo is from here by any of these conditions. The surest is first."""


def claim_places(wording: Wording, context: Context) -> list[PlaceName]:
    """Return the places that were surely meant but that no photo has. They stay in the query's content."""
    names = place_names(wording, context)
    spellings = [spelling for name in names for spelling in name.spellings()]
    is_any_held = bool(names) and context.vocabulary.has(NAMED_LEVELS, spellings)
    lists: list[list[_Place]] = []
    absent, end = [], 0
    for name in names:
        if name.start < end:
            continue
        if place := _place(name, _held(name, context) if is_any_held else [], wording, context):
            goes_on = lists and _BETWEEN.fullmatch(wording.open, lists[-1][-1].name.end, name.start)
            lists.append([*lists.pop(), place] if goes_on and len(lists[-1]) < _MAX_LISTED else [place])
        elif name.known and name.cue and _is_surely_a_name(name) and not context.has_words(name.key):
            absent.append(name)
        end = name.end if place or name.known else end
    for places in lists:
        _claim(places, wording, context)
    return [] if wording.has_claimed("kind") else absent  # A screenshot can say "Leeds".


def _claim(places: list[_Place], wording: Wording, context: Context) -> None:
    """No photo is from both Lisbon and Porto, but some are from Lisbon, Portugal."""
    labels, conditions = [place.label for place in places], [any_of(place.ways) for place in places]
    label, condition = " or ".join(labels), any_of(conditions)
    if len(places) > 1 and context.has({"and": [place.ways[0] for place in places]}):
        label, condition = ", ".join(labels), {"and": conditions}
    wording.claim_condition(places[0].name.start, places[-1].name.end, "place", label, condition)


def _held(name: PlaceName, context: Context) -> list[str]:
    """A single ordinary word is never taken for a quarter, such as Berlin's Wedding."""
    levels = NAMED_LEVELS[1:] if name.is_ordinary and " " not in name.key else NAMED_LEVELS
    return [spelling for spelling in name.spellings() if context.vocabulary.has(levels, [spelling])]


def _is_surely_a_name(name: PlaceName) -> bool:
    if name.known:
        return name.is_capitalised or not name.is_ordinary
    return name.cue == "in" and name.is_capitalised and not name.is_ordinary


def _place(name: PlaceName, held: list[str], wording: Wording, context: Context) -> _Place | None:
    """A photo is from a place by its position, or because its folder or its keywords say so."""
    key, has = name.key, context.vocabulary.has
    by_words: dict[str, Any] = {"words": key}
    if not 0 < len(key_words(key)) <= MAX_WORDS:
        return None
    if not (held or (name.cue and _is_surely_a_name(name) and context.has_words(key))):
        return None
    if has(["people"], [key]):
        if not held or name.cue not in ("in", "from", "near"):
            return None
        by_words["people"] = {"ne": key}
    if name.is_ordinary:
        by_words["place.country"] = {"exists": False}
    elif has(NAMED_LEVELS, namesakes := [f"{word} {key}" for word in _NAMESAKES]):
        by_words["not"] = {"place": {"in": namesakes}}
    typed = wording.typed[name.start : name.end]
    known = (place.name for place in name.known if not held or name_key(place.name) in held)
    label = next(known, typed.title() if typed.islower() else typed)
    by_position = [{"place": held[0] if len(held) == 1 else {"in": held}}] if held else []
    return _Place(name, label, [*by_position, by_words])
