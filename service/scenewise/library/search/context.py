"""What is known while a query is interpreted, besides its words."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from scenewise.domain.english import key_words
from scenewise.domain.filters import MAX_WORDS, filter_of
from scenewise.storage.sql.vocabulary import Vocabulary


@dataclass(frozen=True)
class Context:
    vocabulary: Vocabulary
    things: Container[str]
    """The names of what pictures show, in lower case, in the singular and the plural."""

    def has(self, conditions: dict[str, Any]) -> bool:
        """Tell whether any photo of the collection passes this filter."""
        return bool(self.vocabulary.count(filter_of(conditions).condition, at_most=1))

    def has_words(self, text: str) -> bool:
        return 0 < len(key_words(text)) <= MAX_WORDS and self.has({"words": text})

    def is_in_a_thing(self, previous: str, word: str, following: str = "") -> bool:
        """Tell whether a word makes a thing with its neighbour, as in "Boston terrier" and "hot spring"."""
        return f"{previous} {word}" in self.things or f"{word} {following}" in self.things
