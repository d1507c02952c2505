"""Dates are joined into ranges and lists here, such as "June to August 2021" and "before 2010"."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

from scenewise.library.search.date_grammar import TO, DateGrammar, DatePhrase
from scenewise.library.search.periods import DAY, Period
from scenewise.library.search.wording import BREAK, pattern

_END = pattern(rf"(?:'s)?(?=[\s,;!?){BREAK}]|\.(?!\w)|$)|(?<![\x00-\x7f])")
"""A date ends with its word, or in a script that has no spaces."""
_JOIN = pattern(rf"(?:({TO})|,? (?:and|or|&|/) |,? )(?:the )?")
_OPEN_AFTER = pattern(
    r" (?:(onwards?|(?:or|and) later|(?:to|until) (?:now|date|(?:the )?present))|(?:or|and) earlier)"
)
_OPEN_END = pattern(r"\b(before|until|till|up to|after|since|between)(?: the)? $")


def phrase_at(start: int, text: str, grammar: DateGrammar) -> DatePhrase | None:
    """Return the longest date, range or list that begins here, with any word such as "before"."""
    if not (phrase := grammar.date_at(start)):
        return None
    lead = _OPEN_END.search(text, 0, start)
    is_between = bool(lead and lead[1] == "between")
    while (join := _JOIN.match(text, phrase.end)) and (other := grammar.date_at(join.end())):
        if not (joined := _joined(phrase, other, is_range=is_between or bool(join[1]))):
            break
        phrase = joined
    if phrase.periods and (tail := _OPEN_AFTER.match(text, phrase.end)):
        return _opened(replace(phrase, end=tail.end()), "since" if tail[1] else "until", grammar)
    if not (end := _END.match(text, phrase.end)):
        return None
    phrase = replace(phrase, start=lead.start() if lead else start, end=end.end())
    return _opened(phrase, lead[1], grammar) if lead and not is_between else phrase


def _opened(phrase: DatePhrase, word: str, grammar: DateGrammar) -> DatePhrase | None:
    """Only "since" says which March is meant, and not even that says which 29 February."""
    periods = phrase.periods
    if phrase.yearly and word == "since":
        with suppress(ValueError):
            periods = (grammar.latest(phrase.yearly[0], "this"),)
    if not periods:
        return None
    first, last = min(periods).first, max(periods).last
    ends = {"before": (date.min, first - DAY), "after": (last + DAY, date.max), "since": (first, date.max)}
    return DatePhrase(phrase.start, phrase.end, "certain", (Period(*ends.get(word, (date.min, last))),))


def _joined(first: DatePhrase, second: DatePhrase, *, is_range: bool) -> DatePhrase | None:
    """In "June to August 2021", June takes its year from August."""
    joined = replace(first, end=second.end, form="certain" if is_range else first.form)
    if first.yearly and second.yearly:
        if "occasion" in (first.form, second.form):
            return None
        opening, closing = first.yearly[0], second.yearly[0]
        whole = (lambda year: Period(opening(year).first, closing(year).last),)
        return replace(joined, yearly=whole if is_range else first.yearly + second.yearly)
    if second.yearly:
        return None
    end = second.periods[-1]
    with suppress(ValueError):
        periods = first.periods or tuple(
            yearly(end.first.year - (yearly(end.first.year).first > end.last)) for yearly in first.yearly
        )
        if periods[0].first <= end.last or not is_range:
            periods = (
                (Period(periods[0].first, end.last),)
                if is_range
                else tuple(dict.fromkeys(periods + second.periods))
            )
            return replace(
                joined, periods=periods, yearly=(), form="certain" if first.yearly else joined.form
            )
    return None
