"""A search's matches are chosen by their scores and their words, counted, and put in order.

A photo matches if it holds the query's words in text that no model wrote, or if it passes the `MatchRule`.
The matches are in order of score, except that those which `WordHits` picks out come first, and those which
only hold the words, and do not seem to show the thing, come last.
"""

import math
from dataclasses import dataclass, replace

from scenewise.domain.queries import Found, Query, Strength
from scenewise.storage.search.scores import Nearest, Scores, best_of
from scenewise.storage.search.word_hits import WordHits, keys_showing
from scenewise.storage.sql.key_sets import EVERY_PHOTO, NO_PHOTO, KeySet
from scenewise.storage.sql.snapshot import Snapshot
from scenewise_models.matching import DOUBTFUL_SCORE, is_strong

_MOST_COUNTED, _COUNTING_BUDGET = 1000, 2_000_000
"""Counting a match takes its exact score, so fewer are counted where the scan itself takes longer."""
_LEAST_WORTH_COUNTING = 50
"""Finding one page scores about this many photos anyway."""


@dataclass(frozen=True)
class _Matches:
    scores: Scores
    """It has the best of each kind of match, and is in no order."""
    leading: KeySet
    trailing: KeySet
    total: int
    are_all_counted: bool


def rank(snapshot: Snapshot, query: Query, nearest: Nearest, photos: int) -> Found:
    """`photos` is roughly the size of the collection."""
    options, allowed = query.options, _allowed(snapshot, query)
    end = options.offset + options.limit
    words = WordHits.find(snapshot, query.text, allowed).with_text(
        snapshot.keys_with_text(query.text, allowed),
        lambda among: max(nearest.best(1, among & allowed).values(), default=-1),
    )
    matches = _matches(query, words, nearest, allowed, photos)
    passed = KeySet.of(matches.scores)
    if query.sought is not None:
        matches = _steered(snapshot, query, matches)

    page = dict(_in_order(matches)[options.offset : end])
    closest: Scores = {}
    if query.rule and matches.are_all_counted and matches.total <= end:
        closest = nearest.best(options.limit, allowed - passed)
    exact, best = set((words.exact & passed).keys.tolist()), max(matches.scores.values(), default=0)

    def strength(key: int) -> Strength:
        if key not in matches.scores:
            return "weak"
        return "exact" if key in exact else "strong" if is_strong(matches.scores[key], best) else "likely"

    hits = snapshot.hits([(key, score, strength(key)) for key, score in (page | closest).items()])
    return Found(hits[: len(page)], matches.total, matches.are_all_counted, hits[len(page) :])


def _in_order(matches: _Matches) -> list[tuple[int, float]]:
    """The first and last groups' scores are moved where need be, so that scores never rise down the list."""
    ordered, known = best_of(matches.scores, len(matches.scores)), KeySet.of(matches.scores)
    leading, trailing = (set((keys & known).keys.tolist()) for keys in (matches.leading, matches.trailing))
    middle = [(key, score) for key, score in ordered.items() if key not in leading and key not in trailing]
    ceiling = middle[-1][1] if middle else 1
    rest = middle + [(key, min(score, ceiling)) for key, score in ordered.items() if key in trailing]
    floor = rest[0][1] if rest else -1
    return [(key, max(score, floor)) for key, score in ordered.items() if key in leading] + rest


def _allowed(snapshot: Snapshot, query: Query) -> KeySet:
    only = query.options.filter
    allowed = snapshot.keys_matching(only.condition) if only else EVERY_PHOTO
    for thing in query.unwanted:
        allowed -= keys_showing(snapshot, thing)
    return allowed - snapshot.keys_of(query.excluded_ids) if query.excluded_ids else allowed


def _matches(query: Query, words: WordHits, nearest: Nearest, allowed: KeySet, photos: int) -> _Matches:
    options, rule = query.options, query.rule
    needed = options.offset + options.limit
    if query.sought is not None:  # Steering may bring any of them to the top.
        needed = max(needed, _MOST_COUNTED)
    counted = min(_COUNTING_BUDGET // max(photos, 1), _MOST_COUNTED) if rule else 0
    counted = max(counted, needed) + 1 if counted >= _LEAST_WORTH_COUNTING or not rule else needed

    def passing(among: KeySet, least: float) -> Scores:
        """Return the best photos that reach `least`, as far as they are counted."""
        scores = nearest.best(needed, among)
        if len(scores) == needed and min(scores.values()) >= least:
            scores = nearest.best(counted, among)
        return {key: score for key, score in scores.items() if score >= least}

    least, others = -math.inf if options.min_score is None else options.min_score, allowed - words.exact
    top = nearest.best(needed, others)
    exact, leading = passing(words.exact, least), words.leading(max(top.values(), default=-1))
    scores = exact | passing(leading, least)
    if not rule:
        scores |= (by_score := passing(others, least))
        return _Matches(scores, leading, NO_PHOTO, len(scores), max(len(exact), len(by_score)) < counted)

    best = max([-1, *top.values(), *exact.values()])
    is_named = bool(_reaching(top, rule.floor) & words.named) or bool(passing(words.named, rule.floor))
    cut = rule.cut(best, allowed.count(photos), is_named=is_named)
    by_score = passing(others, cut)
    # Once the counting has stopped, the other named photos are too far down to be on the page.
    named = {} if len(by_score) == counted and not exact else passing(words.named, rule.floor)
    with_names = passing(words.with_names, rule.cut(best, photos, is_named=True))
    with_names |= passing(words.with_names & words.named, rule.floor)
    scores |= by_score | named | with_names
    leading |= KeySet.of(with_names)
    unseen = KeySet.of(key for key, score in exact.items() if score < cut and key not in named)

    known = KeySet.of(scores) | words.exact
    if has_stopped := max(map(len, (by_score, named, with_names))) >= counted:
        # Named photos are counted with no score, since nearly all of them reach the floor.
        known |= words.named | (_reaching(nearest.scored, cut) & allowed)
    return _Matches(scores, leading, unseen - leading, known.count(photos), not has_stopped)


def _reaching(scores: Scores, least: float) -> KeySet:
    return KeySet.of(key for key, score in scores.items() if score >= least)


def _steered(snapshot: Snapshot, query: Query, matches: _Matches) -> _Matches:
    """Drop the matches that look like an unwanted thing, and score the others by the whole query."""
    keys = list(matches.scores)
    for unwanted in query.unwanted.values():
        keys = [key for key, score in snapshot.exact_scores(unwanted, keys).items() if score < DOUBTFUL_SCORE]
    are_all_counted = matches.are_all_counted and matches.total == len(matches.scores)
    scores = snapshot.exact_scores(query.vector, keys)
    return replace(matches, scores=scores, total=len(keys), are_all_counted=are_all_counted)
