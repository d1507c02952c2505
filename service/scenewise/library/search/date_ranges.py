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
    """Return None where the two are separate dates."""
    joined = replace(first, end=second.end, form="certain" if is_range else first.form)
    if first.yearly and second.yearly:
        if "occasion" in (first.form, second.form):
            return None
        opening, closing = first.yearly[0], second.yearly[0]
        whole = (lambda year: Period(opening(year).first, closing(year).last),)
        return replace(joined, yearly=whole if is_range else first.yearly + second.yearly)
    if second.yearly and not is_range:
        return None
    try:
        periods = _with_years(first, second)
    except ValueError:  # That year has no 29 February.
        return None
    if is_range:
        start, end = periods[0], periods[-1]
        periods = (
            Period(start.first, end.last) if start.first <= end.last else Period(end.first, start.last),
        )
    return replace(joined, periods=periods, yearly=(), form="certain" if first.yearly else joined.form)


def _with_years(first: DatePhrase, second: DatePhrase) -> tuple[Period, ...]:
    """In "June to August 2021", June takes its year from August. "June 2021 to August" is the reverse."""
    if first.yearly:
        end = second.periods[-1]
        lent = (one(end.first.year - (one(end.first.year).first > end.last)) for one in first.yearly)
        return tuple(dict.fromkeys([*lent, *second.periods]))
    start = first.periods[0].first
    lent = (one(start.year + (one(start.year).last < start)) for one in second.yearly)
    return tuple(dict.fromkeys([*first.periods, *second.periods, *lent]))
