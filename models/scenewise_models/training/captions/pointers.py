"""Finds the lexicon's names in captions, and turns those that a picture's nodes hold into pointers."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from scenewise_models.captioning.vocabulary import UNKNOWN, Vocabulary, split_words
from scenewise_models.naming.lexicon import Lexicon

_LONGEST_NAME = 4
_EXACT_TOPICS = ("people", "parts", "activities")
"""Here one name cannot stand in for a broader one, as "beagle" can for "dog"."""


class Span(NamedTuple):
    words: tuple[str, ...]
    name: int | None = None
    is_plural: bool = False


def spans(caption: str, lexicon: Lexicon) -> list[Span]:
    """Splits a caption into the longest names, and single other words."""
    words, found = split_words(caption), list[Span]()
    while words:
        for length in range(min(_LONGEST_NAME, len(words)), 0, -1):
            if form := lexicon.forms.get(" ".join(words[:length]).replace(" 's", "'s")):
                break
        found.append(Span(tuple(words[:length]), *form or ()))
        words = words[length:]
    return found


class Pointers:
    def __init__(self, vocabulary: Vocabulary, lexicon: Lexicon, as_written: bool = False) -> None:
        """With `as_written`, a caption that says "dog" keeps that word where the node is "beagle"."""
        self._vocabulary, self._lexicon, self._as_written = vocabulary, lexicon, as_written

    def tokens(self, caption: Sequence[Span], names: Sequence[int]) -> tuple[list[int], dict[int, Span]]:
        """Returns the caption's tokens, and the span that each pointer among them replaces."""
        tokens, replaced, free = list[int](), dict[int, Span](), dict(enumerate(names))
        for span, following in zip(caption, [*caption[1:], Span(())], strict=False):
            node = next((k for k, name in free.items() if name == span.name), None)
            if node is None and span.name is not None and following.name is None and not self._as_written:
                node = next((k for k, name in free.items() if self._stands_in(name, span)), None)
            if node is None:
                tokens += [self._vocabulary.ids.get(word, UNKNOWN) for word in span.words]
            else:
                del free[node]
                tokens.append(len(self._vocabulary) + 2 * node + span.is_plural)
                replaced[tokens[-1]] = span
        return tokens, replaced

    def _stands_in(self, name: int, span: Span) -> bool:
        """A node replaces a broader name, or a related one that the decoders have no word for."""
        assert span.name is not None
        found, said = self._lexicon.names[name], self._lexicon.names[span.name]
        if said.topic in (*_EXACT_TOPICS, "places") or (found.number == "mass") != (said.number == "mass"):
            return False
        if span.name in self._lexicon.lineage(name):
            return True
        is_unknown = not set(span.words) <= self._vocabulary.ids.keys()
        return is_unknown and (name in self._lexicon.lineage(span.name) or found.parent == said.parent >= 0)


class NameSwapper:
    """Swaps a caption's noun for a related name, which teaches the decoders to copy names they never saw."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._kinds = lexicon, defaultdict[int, list[int]](list)
        for number, name in enumerate(lexicon.names):
            for above in list(lexicon.lineage(number))[1:] if not name.is_group else ():
                self._kinds[above].append(number)

    def __call__(self, caption: list[Span], chance: random.Random) -> list[Span]:
        """Earlier nouns are likelier to be swapped, since they are more often the subject."""
        for place, (span, following) in enumerate(zip(caption, [*caption[1:], Span(())], strict=False)):
            if span.name is None or following.name is not None or chance.random() < 0.3:
                continue
            said = self._lexicon.names[span.name]
            related = self._kinds[
                span.name if chance.random() < 0.5 and self._kinds[span.name] else said.parent
            ]
            if said.topic not in _EXACT_TOPICS and related:
                name = self._lexicon.names[number := chance.choice(related)]
                if name.number == said.number:
                    words = tuple(split_words(name.plural if span.is_plural else name.text))
                    return [*caption[:place], Span(words, number, span.is_plural), *caption[place + 1 :]]
        return caption
