"""The captioner's words, and which of them may follow which."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

END, START, UNKNOWN = 0, 1, 2
_SPECIAL = ("<end>", "<start>", "<unknown>")
_WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*|(?<=\w)'s\b")
_A_BEFORE_A_VOWEL = re.compile(r"(?<!\S)a(?= (?!uni|u[bkrst][aeiou]|u\b|one\b|eu|ewe)[aeiou])")
"""The beam chooses the article before it knows the next word."""
_FUNCTION_WORDS = (
    "a an the and or but of in on at to with by for from into onto near next is are has have its his their "
    "that while as some very 's"
)
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_COLOURS = "black blue brown gray green grey pink purple red white yellow and"
"""Not orange, which is a noun too."""


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._ids = {word: number for number, word in enumerate(words)}
        self._function_words = {self._ids[word] for word in FUNCTION_WORDS if word in self._ids}
        self._colours = {self._ids[word] for word in _COLOURS.split() if word in self._ids}

    @classmethod
    def from_captions(cls, captions: Iterable[str], min_count: int) -> "Vocabulary":
        counts = Counter(word for caption in captions for word in split_words(caption))
        return cls([*_SPECIAL, *sorted(word for word, count in counts.items() if count >= min_count)])

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in split_words(text)]

    def decode(self, ids: Iterable[int]) -> str:
        return _A_BEFORE_A_VOWEL.sub(
            "an", " ".join(self.words[number] for number in ids).replace(" 's", "'s")
        )

    def content_words(self, ids: Iterable[int]) -> frozenset[int]:
        return frozenset(ids) - self._function_words

    def forbidden(self, said: Sequence[int], words_left: int) -> list[int]:
        """Returns the words that would make `said` stop mid-phrase, repeat itself or hold a marker."""
        banned = [START, UNKNOWN, *said[-1:]]
        before_colours = next((word for word in reversed(said) if word not in self._colours), None)
        if not said or said[-1] in self._function_words or before_colours == self._ids.get("a", END):
            banned.append(END)
        if words_left == 1:
            banned.extend(self._function_words | self._colours)
        for place in range(1, len(said)):
            if said[place] in self._function_words and said[place - 1] not in self._function_words:
                # It ended a phrase: no "a bench on a park bench", but "a tennis racket on a tennis court".
                banned.append(said[place - 1])
            if said[place - 1] == said[-1]:
                # "on a" may come twice; "a sink" and "next to a" may not.
                third_in_a_row = place > 1 and said[place - 2] == said[-2]
                if third_in_a_row or said[place] not in self._function_words:
                    banned.append(said[place])
        return banned
