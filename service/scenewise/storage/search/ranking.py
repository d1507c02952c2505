"""A search's matches are chosen by their scores and their words, counted, and put in order.

A photo matches if it holds the query's words in text that no model wrote, or if it passes the `MatchRule`.
The matches are in order of score, except that those which `WordHits` picks out come first, and those which
only hold the words, and do not seem to show the thing, come last.
"""

import math
from dataclasses import dataclass, replace

from scenewise.domain.filters import showing
from scenewise.domain.queries import Found, Query, Strength
from scenewise.storage.search.scores import Nearest, Scores, best_of
from scenewise.storage.search.word_hits import WordHits
from scenewise.storage.sql.key_sets import EVERY_PHOTO, NO_PHOTO, KeySet, PhotoSet
from scenewise.storage.sql.snapshot import Snapshot
from scenewise_models.matching import DOUBTFUL_SCORE, MatchRule, is_strong

_MOST_COUNTED, _COUNTING_BUDGET = 1000, 2_000_000
"""Counting a match takes its exact score, so fewer are counted where the scan itself takes longer."""
_LEAST_WORTH_COUNTING = 50
"""Finding one page scores about this many photos anyway."""


@dataclass(frozen=True)
class _Matches:
    scores: Scores
    """It has the best of each kind of match, and is in no order."""
    leading: PhotoSet
    trailing: PhotoSet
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
    matcher = _Matcher(snapshot, query, words, nearest, allowed, photos)
    matches = matcher.by_rule(query.rule) if query.rule else matcher.by_min_score()
    passed = KeySet.of(matches.scores)
    if query.sought is not None:
        matches = _steered(snapshot, query, matches)

    page = dict(_in_order(matches)[options.offset : end])
    closest: Scores = {}
    if query.rule and matches.are_all_counted and matches.total <= end:
        closest = nearest.best(options.limit, allowed - passed)
    exact, best = words.exact.among(matches.scores), max(matches.scores.values(), default=0)

    def strength(key: int) -> Strength:
        if key not in matches.scores:
            return "weak"
        return "exact" if key in exact else "strong" if is_strong(matches.scores[key], best) else "likely"

    hits = snapshot.hits([(key, score, strength(key)) for key, score in (page | closest).items()])
    return Found(hits[: len(page)], matches.total, matches.are_all_counted, hits[len(page) :])


def _in_order(matches: _Matches) -> list[tuple[int, float]]:
    """The first and last groups' scores are moved where need be, so that scores never rise down the list."""
    ordered = best_of(matches.scores, len(matches.scores))
    leading, trailing = matches.leading.among(ordered), matches.trailing.among(ordered)
    middle = [(key, score) for key, score in ordered.items() if key not in leading and key not in trailing]
    ceiling = middle[-1][1] if middle else 1
    rest = middle + [(key, min(score, ceiling)) for key, score in ordered.items() if key in trailing]
    floor = rest[0][1] if rest else -1
    return [(key, max(score, floor)) for key, score in ordered.items() if key in leading] + rest


def _allowed(snapshot: Snapshot, query: Query) -> PhotoSet:
    only = query.options.filter
    allowed = snapshot.keys_matching(only.condition) if only else EVERY_PHOTO
    for thing in query.unwanted:
        allowed -= snapshot.keys_matching(showing(thing))
    return allowed - snapshot.keys_of(query.excluded_ids) if query.excluded_ids else allowed


class _Matcher:
    """Finds as many of one query's matches as its page needs, and counts some more."""

    def __init__(
        self,
        snapshot: Snapshot,
        query: Query,
        words: WordHits,
        nearest: Nearest,
        allowed: PhotoSet,
        photos: int,
    ) -> None:
        self._snapshot, self._words, self._nearest = snapshot, words, nearest
        self._allowed, self._photos = allowed, photos
        self._needed, self._counted = _depths(query, photos)
        self._least = -math.inf if query.options.min_score is None else query.options.min_score
        self._others = allowed - words.exact
        self._top = nearest.best(self._needed, self._others)
        self._exact = self._passing(words.exact, self._least)
        self._leading = words.leading(max(self._top.values(), default=-1))
        self._by_words = self._exact | self._passing(self._leading, self._least)

    def by_min_score(self) -> _Matches:
        by_score = self._passing(self._others, self._least)
        scores = self._by_words | by_score
        are_all_counted = max(len(self._exact), len(by_score)) < self._counted
        return _Matches(scores, self._leading, NO_PHOTO, len(scores), are_all_counted)

    def by_rule(self, rule: MatchRule) -> _Matches:
        words, best = self._words, max([-1, *self._top.values(), *self._exact.values()])
        cut = rule.cut(best, self._count(self._allowed), is_named=self._is_named(rule))
        by_score = self._passing(self._others, cut)
        # Once the counting has stopped, the other named photos are too far down to be on the page.
        is_full = len(by_score) == self._counted and not self._exact
        named = {} if is_full else self._passing(words.named, rule.floor)
        with_names = self._passing(words.with_names, rule.cut(best, self._photos, is_named=True))
        with_names |= self._passing(words.with_names & words.named, rule.floor)

        scores = self._by_words | by_score | named | with_names
        leading = self._leading | KeySet.of(with_names)
        unseen = KeySet.of(key for key, score in self._exact.items() if score < cut and key not in named)
        has_stopped = max(map(len, (by_score, named, with_names))) >= self._counted
        return _Matches(
            scores, leading, unseen - leading, self._total(scores, cut, has_stopped), not has_stopped
        )

    def _is_named(self, rule: MatchRule) -> bool:
        """Tell whether the model has named the thing in some photo that reaches the floor."""
        named = self._words.named
        return bool(_reaching(self._top, rule.floor) & named or self._passing(named, rule.floor))

    def _total(self, scores: Scores, cut: float, has_stopped: bool) -> int:
        known = KeySet.of(scores) | self._words.exact
        if has_stopped:  # Named photos are counted with no score, since nearly all of them reach the floor.
            known |= self._words.named | (_reaching(self._nearest.scored, cut) & self._allowed)
        return self._count(known)

    def _count(self, among: PhotoSet) -> int:
        return self._snapshot.count(among, self._photos)

    def _passing(self, among: PhotoSet, least: float) -> Scores:
        """Return the best photos that reach `least`, as far as they are counted."""
        scores = self._nearest.best(self._needed, among)
        if len(scores) == self._needed and min(scores.values()) >= least:
            scores = self._nearest.best(self._counted, among)
        return {key: score for key, score in scores.items() if score >= least}


def _depths(query: Query, photos: int) -> tuple[int, int]:
    """Return how many matches the page needs, and how many are counted."""
    needed = query.options.offset + query.options.limit
    if query.sought is not None:  # Steering may bring any of them to the top.
        needed = max(needed, _MOST_COUNTED)
    if not query.rule:
        return needed, needed + 1
    affordable = min(_COUNTING_BUDGET // max(photos, 1), _MOST_COUNTED)
    return needed, max(affordable, needed) + 1 if affordable >= _LEAST_WORTH_COUNTING else needed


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
