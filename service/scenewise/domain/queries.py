"""What a search asks for, and what it finds."""

from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from scenewise.domain.details import Place
from scenewise.domain.filters import Filter
from scenewise_models.matching import MatchRule

if TYPE_CHECKING:  # A command that only talks to a server starts sooner without NumPy.
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float32]
else:
    Floats = Any
Strength = Literal["exact", "strong", "likely", "weak"]
Order = Literal["newest", "id", "confidence", "taken", "taken_asc"]
PartType = Literal["date", "place", "person", "kind", "without"]


@dataclass(frozen=True)
class StoredPhoto:
    id: str


@dataclass(frozen=True)
class Term:
    """One part of a search. Its subject is a text, a picture file or a photo of the collection."""

    subject: str | bytes | StoredPhoto
    weight: float = 1


@dataclass(frozen=True)
class SearchOptions:
    limit: int = 10
    offset: int = 0
    filter: Filter | None = None
    min_score: float | None = None
    without: tuple[str, ...] = ()
    """Photos that show any of these things are left out."""
    interpret: bool = True
    """Dates, places, kinds and absent things are read from the text."""
    today: date | None = None
    """Such dates as "yesterday" count from this day, or else from this machine's."""


@dataclass(frozen=True)
class Query:
    """A search whose terms have been embedded."""

    vector: Floats
    options: SearchOptions = SearchOptions()
    text: str = ""
    """Photos that hold all the words of this text are found too."""
    rule: MatchRule | None = None
    """With no rule, every photo matches that reaches `min_score`."""
    sought: Floats | None = None
    """Where negative terms steer `vector`, the rule judges by this vector, which leaves them out."""
    unwanted: dict[str, Floats] = field(default_factory=dict)
    """Photos that show these things are left out."""
    excluded_ids: tuple[str, ...] = ()

    @property
    def judged(self) -> Floats:
        """The vector by which photos match."""
        return self.vector if self.sought is None else self.sought


@dataclass(frozen=True)
class Hit:
    """`score` is a cosine. `exact` says that the query's main words are all in text that no model wrote."""

    id: str
    score: float
    exact: bool
    strength: Strength
    caption: str
    caption_edited: bool
    confidence: float
    kind: str | None
    width: int
    height: int
    taken: str | None
    place: Place | None
    content_hash: str
    missing: bool
    metadata: dict[str, Any]
    text: str = ""


@dataclass(frozen=True)
class Found:
    results: list[Hit]
    """One page of the matches."""
    total: int = 0
    total_exact: bool = True
    """If this is false, `total` is as far as the counting went, and there are probably more."""
    closest: list[Hit] = field(default_factory=list)
    """The best photos that do not match. Only the last page has them."""


@dataclass(frozen=True)
class Part:
    """Some words of a query, which were taken as a condition."""

    type: PartType
    words: str
    label: str
    filter: dict[str, Any] | None
    removed: str
    """The query without these words. It is empty if nothing else was asked."""
    literal: str
    """The query with these words in quotes, so that they are taken as they are."""


@dataclass(frozen=True)
class Interpretation:
    text: str = ""
    """What is left of the query for the pictures to show. If it is empty, the photos are listed by date."""
    parts: list[Part] = field(default_factory=list)


@dataclass(frozen=True)
class Suggestion:
    """No photo has this value in this field. `nearest` holds any similar values that some photo has."""

    field: str
    value: str
    nearest: list[str]


@dataclass(frozen=True, kw_only=True)
class Answer(Found):
    interpretation: Interpretation
    undated: int
    """The number of photos that are left out only because they have no date."""
    suggestions: list[Suggestion]
