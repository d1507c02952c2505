"""The dates that a query means. A number or a month's name can also be part of what a picture shows."""

from datetime import date
from functools import cache
from typing import Any

from scenewise.domain.dates import MONTHS
from scenewise.domain.english import is_common
from scenewise.domain.filters import any_of
from scenewise.domain.text import name_key
from scenewise.library.search.context import Context
from scenewise.library.search.date_grammar import LEAP_YEAR, DateGrammar, DatePhrase
from scenewise.library.search.date_ranges import phrase_at
from scenewise.library.search.periods import Period
from scenewise.library.search.wording import ARTICLES, Wording
from scenewise.places.gazetteer import places_called

_CUES = frozenset(("in", "from", "during", "on", "taken", "year", "around"))
_NUMBERED_WORDS = """
    number no no. nr # room flat apartment suite model type series version size code sku item part order
    invoice ref page route highway line bus flight gate platform bib img dsc image scan pin windows office
    excel word fifa says saying reads reading written numbered marked priced airbus audi bmw boeing canon
    casio dell ford honda hp lada mazda mercedes nikon nimbus nokia peugeot rover saab sony toyota volvo
"""
_NUMBERED = frozenset(_NUMBERED_WORDS.split())
"""A number beside one of these is a label or a model."""
_UNITS = """
    piece pieces pcs people years year steps feet ft meters metres m km miles kg lb lbs ml watt watts w mah
    rpm px pixels x dollars euros pounds yen
"""
_MEASURES = frozenset(_UNITS.split())
_AMBIGUOUS_MONTHS = frozenset(("march", "april", "may", "june", "august"))
_LAST_OLD_YEAR = 2000
"""Up to this year, a number beside a thing is more often its model or its age than a photo's date."""


def claim_dates(wording: Wording, context: Context, today: date) -> None:
    grammar, end = DateGrammar(wording.open, today, cache(context.vocabulary.is_mostly_southern)), 0
    for start in grammar.starts():
        if start < end or not (phrase := phrase_at(start, wording.open, grammar)):
            continue
        if _is_meant(phrase, wording, context, today):
            label = ", or ".join(one.label(with_year=not phrase.yearly) for one in _periods(phrase))
            label += ", any year" * bool(phrase.yearly)
            ways = _conditions(phrase, context)
            # A scan of Christmas 1985 often has the scanner's date.
            if context.has_words(wording.typed):
                ways.append({"words": wording.typed})
            wording.claim_condition(phrase.start, phrase.end, "date", label, any_of(ways))
            end = phrase.end


def _is_meant(phrase: DatePhrase, wording: Wording, context: Context, today: date) -> bool:
    written, following = wording.open[phrase.start : phrase.end], wording.next_word(phrase.end)
    before = [*wording.before(phrase.start), "", ""]
    is_cued = before[0] in _CUES or (before[0] == "the" and before[1] in _CUES)
    is_alone = not wording.has_content_besides((phrase.start, phrase.end))
    if (
        (phrase.yearly and phrase.form == "occasion")
        or following in _MEASURES
        or (before[0] in _NUMBERED and written[0].isdigit())
        or context.is_in_a_thing(before[0], written.split()[0])
        or ("last " in written and wording.open.startswith(" of ", phrase.end))
        or not (is_alone or any(context.vocabulary.has_any(field) for field in ("taken", "named_date")))
    ):
        return False
    if phrase.form == "certain":
        return written != "today" or is_cued or wording.is_terse()
    if phrase.form == "day":
        return is_cued or not following
    if phrase.form == "month":
        if following or is_cued:
            return not following
        if written in _AMBIGUOUS_MONTHS:
            return is_alone and not context.vocabulary.has(["people"], [written])
        return written.title() in MONTHS and before[0] not in ARTICLES
    if phrase.periods[0].first > today:
        return False
    if is_alone or (is_cued and phrase.form == "year" and not following):
        return True
    if phrase.form == "decade":
        return is_cued and not following and _has_photos(phrase, context)
    if before[0] in ("a", "an") or following in _NUMBERED:
        return False
    if phrase.periods[0].first.year > _LAST_OLD_YEAR:
        return True
    return _has_photos(phrase, context) and all(_is_subject(word, context) for word in (before[0], following))


def _is_subject(word: str, context: Context) -> bool:
    """Tell an ordinary word, a person or a place from the name of a product."""
    key = name_key(word)
    if not word or is_common(key) or key in context.things or places_called(key):
        return True
    return context.has({"or": [{"people": key}, {"place": key}, {"keywords": key}]})


def _has_photos(phrase: DatePhrase, context: Context) -> bool:
    return context.has(any_of(_conditions(phrase, context)))


def _periods(phrase: DatePhrase) -> list[Period]:
    return list(phrase.periods) or [yearly(LEAP_YEAR) for yearly in phrase.yearly]


def _conditions(phrase: DatePhrase, context: Context) -> list[dict[str, Any]]:
    """Return the ways for a photo to be from that time. An undated one may be in a folder called "1985"."""
    if phrase.yearly:
        return [{"month_day": bounds} for period in _periods(phrase) for bounds in period.yearly_bounds()]
    named = context.vocabulary.values("named_date")
    covered = [one for one in named if any(period.covers(one) for period in phrase.periods)]
    widest = [one for one in covered if len(one) == 4 or one[:4] not in covered]
    by_name = [{"named_date": {"in": widest}}] if widest else []
    return [*({"taken": period.bounds()} for period in phrase.periods), *by_name]
