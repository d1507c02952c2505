"""The decoders' own words. The names that they copy are numbered after these, by `grammar`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

END, START, UNKNOWN = 0, 1, 2
_SPECIAL = ("<end>", "<start>", "<unknown>")
_WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*|(?<=\w)'s\b")
_FUNCTION_WORDS = (
    "a an the and or but of in on at to with by for from into onto near next is are has have its his their "
    "that while as some very 's"
)
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self.ids = {word: number for number, word in enumerate(words)}

    @classmethod
    def from_captions(cls, captions: Iterable[str], min_count: int) -> "Vocabulary":
        counts = Counter(word for caption in captions for word in split_words(caption))
        return cls([*_SPECIAL, *sorted(word for word, count in counts.items() if count >= min_count)])

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> list[int]:
        return [self.ids.get(word, UNKNOWN) for word in split_words(text)]

    def known(self, words: Iterable[str]) -> set[int]:
        return {self.ids[word] for word in words if word in self.ids}
