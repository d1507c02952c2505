"""Which token may come next in a caption. Tokens are numbered as in `grammar`.

The beam search asks only about its likeliest few candidates, so no rule lists all that it forbids.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.people import COLOURS_OF_SKIN, PEOPLE
from scenewise_models.captioning.vocabulary import END, START, UNKNOWN
from scenewise_models.naming.lexicon import Lexicon

_VERBS = "sitting standing laying lying riding walking holding playing"
_LINKS = "under beneath behind beside between against who which"


class Rules:
    """What holds for every picture."""

    def __init__(self, grammar: Grammar, lexicon: Lexicon, name_nodes: int, house_style: bool) -> None:
        self.grammar, self.lexicon, vocabulary = grammar, lexicon, grammar.vocabulary

        def known(words: str) -> set[int]:
            return vocabulary.known(words.split())

        needs_more = grammar.function_words | known(_LINKS)
        self.not_before_the_end = needs_more | grammar.determiners
        self.not_before_verbs = (needs_more | grammar.adjectives) - known("is are and while")
        self.describing = grammar.adjectives | known("and")
        self.not_after_adjectives = {END, *grammar.openers, *grammar.function_words, *known(_VERBS)}
        self.not_after_adjectives -= known("and")
        self.skin, self.people = vocabulary.known(COLOURS_OF_SKIN), vocabulary.known(PEOPLE)
        self._words_for = defaultdict[int, list[int]](list)
        for word, name in grammar.nouns.items():
            self._words_for[name].append(word)
        self.spelling, self.kin = cache(self._spelling), cache(self._kin)

        size = len(vocabulary) + 2 * name_nodes
        tokens = set(range(size)) - {START, UNKNOWN}
        plurals = {word for word in grammar.nouns if lexicon.forms[vocabulary.words[word]][1]}
        plurals |= known("people") | set(range(len(vocabulary) + 1, size, 2))
        # Any other first token would leave out an article, as in "Black dog running".
        first = tokens - {END} if house_style else (grammar.determiners - grammar.possessive) | plurals
        self._first, self._later, self._last, self._ending = (
            np.bincount(np.fromiter(some, int), minlength=size).astype(np.float32)
            for some in (first, tokens, tokens - needs_more - grammar.adjectives, {END})
        )

    def at_place(self, place: int, words_left: int) -> NDArray[np.float32]:
        """Returns 1 for each token that a caption may have at that place, and 0 for the others."""
        if not words_left:
            return self._ending
        return self._first if not place else self._last if words_left == 1 else self._later

    def _spelling(self, name: int) -> list[int]:
        ids = self.grammar.vocabulary.ids
        return [ids.get(word, UNKNOWN) for word in self.lexicon.names[name].text.split()]

    def _kin(self, name: int) -> tuple[set[int], set[int]]:
        """Returns the names and the words that would say the same thing again, as finely or less so."""
        entry = self.lexicon.names[name]
        names = {name} if entry.topic == "people" else set(self.lexicon.lineage(name))
        words = chain.from_iterable(self._words_for.get(one, ()) for one in names)
        return names, {*words, *self.grammar.vocabulary.known(entry.text.split()[-1:])}


class PictureRules:
    """The rules for one picture, whose pointers copy `names`."""

    def __init__(self, rules: Rules, names: Sequence[int]) -> None:
        self._rules, self._grammar, self._names = rules, rules.grammar, names
        self._size = len(self._grammar.vocabulary)
        self._has_verbs = any(map(self._grammar.is_verb, names))
        self._repeats: dict[int, set[int]] = {}
        """For each token said, the tokens that would name its thing again, more or less finely."""
        self._implied: set[int] = set()
        """The words that could repeat any of those tokens. Few candidates are among them."""

    def allows(self, said: Sequence[int], token: int) -> bool:
        """Refuses a token that would break or repeat a phrase, or give a person a colour."""
        if not said:
            return True
        rules, last = self._rules, said[-1]
        if token == last or (token == END and last in rules.not_before_the_end):
            return False
        if (
            last in self._grammar.adjectives
            and token in rules.not_after_adjectives
            and _lacks_a_noun(said, rules)
        ):
            return False
        if token >= self._size:
            if not self._may_copy(said, token):
                return False
        elif last in rules.skin and token in rules.people:
            return False
        if not self._repeats.keys() >= set(said):
            self._note(said)
        if token < self._size and token not in said and token not in self._implied:
            return True
        return not (self._repeats_a_pair(said, token) or self._repeats_a_phrase(said, token))

    def _may_copy(self, said: Sequence[int], pointer: int) -> bool:
        """There is no "black brown bear", "toy toy car", "couple of meat" or "on top of rock climbing"."""
        node, plural = divmod(pointer - self._size, 2)
        if pointer - plural in said or pointer - plural + 1 in said:
            return False
        rules, name, last = self._rules, self._names[node], said[-1]
        words, entry = rules.spelling(name), rules.lexicon.names[name]
        return not (
            last == words[0]
            or (last in rules.skin and entry.topic == "people")
            or {last, words[0]} <= self._grammar.adjectives
            or (len(words) > 1 and set(words) <= set(said))
            or (entry.number == "mass" and self._grammar.is_collective(said[-2:]))
            or (last in rules.not_before_verbs and self._grammar.is_verb(name))
        )

    def _repeats_a_pair(self, said: Sequence[int], token: int) -> bool:
        """A pair such as "on a" may come twice, but "a sink" may not, nor "a park" after "a park bench"."""
        word = self._spelling(token)[0]
        if word == UNKNOWN or word in self._grammar.function_words:
            return False
        words = said if max(said) < self._size else list(chain.from_iterable(map(self._spelling, said)))
        return word in words and (words[-1], word) in pairwise(words)

    def _repeats_a_phrase(self, said: Sequence[int], token: int) -> bool:
        grammar, said = self._grammar, self._parsed(said)
        if token in self._repeats[said[-1]]:  # There is no "arthropod centipede".
            return True
        for place in range(1, len(said)):
            head, following = said[place - 1], said[place]
            # Where it ended a phrase: no "a bench on a park bench", but "a tennis racket on a tennis court".
            if (
                head not in grammar.function_words
                and (token == head or token in self._repeats[head])
                and (following in grammar.function_words or grammar.opens_a_phrase(said[place:]))
            ):
                return True
            if token == following and place > 1 and said[place - 2 : place] == said[-2:]:
                return True  # "next to a" may not come twice.
        return False

    def _note(self, said: Sequence[int]) -> None:
        for token in {*said, *self._parsed(said)} - self._repeats.keys():
            name = self._grammar.name_of(token, self._names)
            self._repeats[token] = set() if name is None else set(self._naming_again(name))
            self._implied |= self._repeats[token]
            if token >= self._size:
                self._implied.update(self._spelling(token), self._parsed([token]))

    def _parsed(self, said: Sequence[int]) -> Sequence[int]:
        return self._grammar.with_verbs(said, self._names) if self._has_verbs else said

    def _naming_again(self, name: int) -> Iterable[int]:
        broader, words = self._rules.kin(name)
        yield from words
        for node, other in enumerate(self._names):
            if other in broader or name in self._rules.lexicon.lineage(other):
                yield from (self._size + 2 * node, self._size + 2 * node + 1)

    def _spelling(self, token: int) -> Sequence[int]:
        return [token] if token < self._size else self._rules.spelling(self._names[(token - self._size) // 2])


def _lacks_a_noun(said: Sequence[int], rules: Rules) -> bool:
    """Tells "on a black and white" from "in black and white"."""
    before = next((token for token in reversed(said) if token not in rules.describing), None)
    return before is None or before in rules.grammar.determiners
