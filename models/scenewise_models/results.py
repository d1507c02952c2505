"""What analysing a picture gives, and how its captions are asked for."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # A command that only talks to a server starts sooner without NumPy.
    import numpy as np
    from numpy.typing import NDArray

Style = Literal["quick", "detailed"]
USUAL_WORDS: dict[Style, int] = {"quick": 20, "detailed": 30}
DOUBTFUL_BELOW: dict[Style, float] = {"quick": 0.5, "detailed": 0.7}
"""A caption with less confidence should be read by a person before it is published."""
MAX_CONTEXT_LENGTH = 500
DETAILED_VERSION = 1
"""Raise this with any change to how detailed captions are written, since caches are keyed by it."""


@dataclass(frozen=True)
class DetectedObject:
    label: str
    score: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in the pixels of the upright original."""
    category: str | None = None
    """The detector's class that it is a kind of, if any: "dog" for a beagle."""


@dataclass(frozen=True)
class Tag:
    name: str
    score: float


@dataclass(frozen=True)
class Relation:
    subject: int
    """An index into the scene's objects, as is `object`."""
    predicate: str
    object: int
    score: float


@dataclass(frozen=True)
class Caption:
    text: str
    confidence: float
    """The estimated chance that nothing in it is false."""
    attention: tuple[tuple[float, ...], ...] = ()
    """Where asked for: for each word of the text, the decoders' weight on each of the scene's objects."""


@dataclass(frozen=True)
class CaptionOptions:
    max_words: int | None = None
    """By default it is the style's own."""
    candidates: int = 1
    """At most this many captions, of which no two use the same content words."""
    beam_width: int = 3
    alpha: float | None = None
    """The semantic branch's share; by default the one chosen in training."""
    people: Literal["described", "neutral"] = "described"
    attention: bool = False
    """For the best caption."""
    style: Style = "quick"
    context: str = ""
    """Words from around the picture, such as a heading, which steer a detailed caption."""

    @property
    def word_limit(self) -> int:
        return self.max_words or USUAL_WORDS[self.style]


USUAL_CAPTION = CaptionOptions()


@dataclass(frozen=True)
class Reading:
    text: str = ""
    """Every line, in reading order."""
    main_words: str = ""
    """The headline, as a caption may quote it. It holds no private number and no double quote."""


@dataclass(frozen=True)
class Scene:
    vector: "NDArray[np.float32]"
    """The unit search vector."""
    objects: tuple[DetectedObject, ...]
    relations: tuple[Relation, ...]
    captions: tuple[Caption, ...]
    """Best first; empty where the caller asked for none."""
    tags: tuple[Tag, ...] = ()
    kind: str = "photo"
    shows_text: bool = False
    """The picture is worth reading. Until it is read, `text` and `main_words` are empty."""
    text: str = ""
    main_words: str = ""
    small_words: str = ""
    """Main words that are not prominent. A detailed caption quotes them where it names a sign or a label."""
    pooled: "NDArray[np.float32] | None" = field(default=None, compare=False, repr=False)
    """The backbone's own vector, which spares a detailed caption a second pass. A cached scene has none."""
