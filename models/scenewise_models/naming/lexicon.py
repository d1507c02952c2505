"""The names that captions and tags may use, each under the broader name of which it is a kind.

A lexicon file is an outline with one name a line, indented under its parent. Fields follow after "|":

    bird
      goose | plural geese
      budgerigar | also budgie, parakeet
    rice | mass

`mass` takes no article, `pair` is said as "a pair of", `plural only` has no singular, `the` always takes
that article, `a` and `an` override the first letter, and a `group` only organises and is never said.
`common` and `rare` raise and lower a name's prior.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise_models.errors import InputError
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.naming.plurals import pluralise

SHIPPED_NAMES = SHIPPED_WEIGHTS / "names"
OWN_TOPIC = "own"
"""The topic of a user's own names."""
_CLASS_NAMES = {"mouse": "computer mouse"}
"""A detector's class whose name means something else in the lexicon."""
NUMBERS = ("count", "mass", "pair", "plural only", "the")
_A_BEFORE_A_VOWEL = re.compile(r"uni|u[bkrst][aeiou]|u\b|one\b|eu|ewe")


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    topic: str
    """The file that holds it, such as "animals"."""
    parent: int = -1
    synonyms: tuple[str, ...] = ()
    number: str = "count"
    irregular_plural: str = ""
    article: str = ""
    is_group: bool = False
    prior: int = 0
    """It is 1 for a common name and -1 for a rare one."""

    @property
    def plural(self) -> str:
        return self.irregular_plural or (pluralise(self.text) if self.number == "count" else self.text)

    @property
    def phrase(self) -> str:
        """The name as it would be said alone, such as "an owl", "rice" or "a pair of jeans"."""
        articles = {"count": self.article or indefinite_article(self.text), "pair": "a pair of", "the": "the"}
        return f"{articles.get(self.number, '')} {self.text}".lstrip()


def indefinite_article(following: str) -> str:
    word = following.lower()
    return "an" if word[0] in "aeiou" and not _A_BEFORE_A_VOWEL.match(word) else "a"


class Lexicon:
    def __init__(self, names: Sequence[Name]) -> None:
        self.names = names
        self.index = {
            wording.lower(): number
            for number, name in enumerate(names)
            for wording in (*name.synonyms, name.text)
        }

    @classmethod
    def load(cls, folder: Path = SHIPPED_NAMES) -> "Lexicon":
        names: list[Name] = []
        for path in sorted(folder.glob("lexicon/*.txt")):
            names += read_outline(path.read_text("utf-8").splitlines(), path.stem, len(names))
        return cls(names)

    def __len__(self) -> int:
        return len(self.names)

    def lineage(self, number: int) -> Iterator[int]:
        """Yields the name itself, and then each broader one."""
        while number >= 0:
            yield number
            number = self.names[number].parent

    @cached_property
    def lineages(self) -> NDArray[np.int32]:
        """Holds each name's lineage as a row, padded with -1."""
        parents = np.array([*(name.parent for name in self.names), -1], np.int32)
        columns = [np.arange(len(self), dtype=np.int32)]
        while (above := parents[columns[-1]]).max() >= 0:
            columns.append(above)
        return np.stack(columns, 1)

    @cached_property
    def forms(self) -> dict[str, tuple[int, bool]]:
        """Gives each singular and plural wording's name, and whether it is a plural."""
        plurals = {
            plural.lower(): (number, True)
            for number, name in enumerate(self.names)
            for plural in (*map(pluralise, name.synonyms), name.plural)
        }
        return plurals | {wording: (number, False) for wording, number in self.index.items()}

    def kinds_of(self, wording: str) -> NDArray[np.bool_]:
        """Marks that name and every name below it."""
        return (self.lineages == self.index.get(wording, len(self))).any(1)

    def of_class(self, name: str) -> int | None:
        return self.index.get(_CLASS_NAMES.get(name, name.lower()))

    def class_labels(self, classes: Sequence[str]) -> NDArray[np.int64]:
        """Returns, for each name, the nearest of a detector's `classes` that it is a kind of, or -1."""
        own = np.full(len(self) + 1, -1)
        for label, name in enumerate(classes):
            if (number := self.of_class(name)) is not None:
                own[number] = label
        labels = own[self.lineages]
        return labels[np.arange(len(self)), (labels >= 0).argmax(1)]


def read_outline(lines: Iterable[str], topic: str, first: int) -> list[Name]:
    """`first` is the number that the first name will have in its lexicon."""
    names: list[Name] = []
    open_parents: list[tuple[int, int]] = []
    for number, line in enumerate(lines, start=1):
        text, *fields = (" ".join(part.split()) for part in line.split("|"))
        if not text or text.startswith("#"):
            continue
        indent = len(line) - len(line.lstrip())
        while open_parents and open_parents[-1][0] >= indent:
            open_parents.pop()
        given = dict(_read_field(field, number) for field in fields)
        name = Name(text, topic, open_parents[-1][1] if open_parents else -1, **given)
        open_parents.append((indent, first + len(names)))
        names.append(name)
    return names


def _read_field(field: str, line: int) -> tuple[str, Any]:
    """Returns the attribute of `Name` that the field sets, and its value."""
    if field in NUMBERS:
        return "number", field
    match field.partition(" "):
        case "also", _, synonyms:
            return "synonyms", tuple(filter(None, map(str.strip, synonyms.split(","))))
        case "plural", _, plural:
            return "irregular_plural", plural
        case ("a" | "an") as article, _, "":
            return "article", article
        case "group", _, "":
            return "is_group", True
        case ("common" | "rare") as prior, _, "":
            return "prior", 1 if prior == "common" else -1
    known = ", ".join(["also", "plural", "a", "an", "group", "common", "rare", *NUMBERS[1:]])
    raise InputError(f"line {line}: {field!r} is none of {known}")
