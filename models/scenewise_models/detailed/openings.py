"""How the drafts of a caption begin. This is what holds SmolVLM to our names and to the picture's kind."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.naming.kinds import FoundKind
from scenewise_models.naming.lexicon import Lexicon, Name
from scenewise_models.naming.recognition import ART, Recognition
from scenewise_models.pictures.decoding import Picture
from scenewise_models.reading.quoting import word_count
from scenewise_models.results import Scene

SURE_KIND = 0.6
_LEAST_NAME = 0.3
_LINKS = {"map": "of", "logo": "with", "document": "with"}
_COLOURED = ("banner", "graphic", "poster", "logo", "icon", "emblem", "presentation slide")
_GREY_RANGE = 12
_FEW_WORDS, _BANNER_SHAPE = 25, 2.2
_DOCUMENT, _BANNER, _GRAPHIC = (Name(text, "kinds") for text in ("document", "banner", "graphic"))


class Opening(NamedTuple):
    words: str
    """The draft begins with these."""
    subject: str = ""
    """It follows them, after a colour if SmolVLM is sure of one."""
    link: str = ""
    """A word that follows the subject. Without it, "A box plot" goes on "is a type of graph"."""
    is_second_choice: bool = False
    """SmolVLM's likeliest first word is passed over, since another draft has it."""
    hint: str = ""
    """Words from the context, which are put into the request."""


FREE = Opening("A")


def openings(
    found: Recognition, subject: Name | None, pixels: NDArray[np.uint8], *, has_words: bool
) -> list[Opening]:
    """The first is ours. A second leaves SmolVLM free, unless the picture is surely a graphic with words."""
    kind = found.kind.kind.text
    if not found.shows_a_scene:
        is_settled = has_words and found.kind.probability >= SURE_KIND
        return [_of_a_graphic(found)] if is_settled else [_of_a_graphic(found), FREE]
    if kind in ART:
        medium = f"A {kind} of"
        free = Opening(medium) if found.kind.probability >= SURE_KIND else FREE
    else:
        medium = "A black and white photo of" if kind == "photo" and _is_grey(pixels) else ""
        free = Opening(medium) if medium else FREE
    if subject is None:
        return [Opening(medium), FREE] if medium else [FREE, FREE._replace(is_second_choice=True)]
    article = subject.phrase.removesuffix(subject.text).strip()
    if not (words := f"{medium} {article}".strip()):
        return [Opening(_capitalised(subject.text)), free]
    return [Opening(_capitalised(words), subject.text), free]


def main_subject(found: Recognition, lexicon: Lexicon) -> Name | None:
    """SmolVLM words people and what they do better than a name would."""
    if not (found.shows_a_scene and found.names) or found.names[0].probability < _LEAST_NAME:
        return None
    name, *others = (lexicon.names[one.name] for one in found.names)
    is_worn = name.topic == "clothing" and (
        found.kind.kind.text in ART or any(one.topic == "people" for one in others)
    )
    return None if is_worn or name.topic in ("people", "activities", "parts") else name


def as_read(found: Recognition, picture: Picture, scene: Scene) -> Recognition:
    """The backbone sees a square, and counts no words, so it takes many a banner for something else."""
    kind, count = found.kind.kind.text, word_count(scene.text)
    if (
        kind not in ("photo", "screenshot", "document")
        or word_count(scene.main_words) < 3
        or count > _FEW_WORDS
    ):
        return found
    if picture.width >= _BANNER_SHAPE * picture.height:
        return found._replace(kind=FoundKind(_DOCUMENT, _BANNER, 0.8))
    if kind != "photo" and found.kind.finest is found.kind.kind:
        return found._replace(kind=FoundKind(_DOCUMENT, _GRAPHIC, 0.8))
    return found


def _of_a_graphic(found: Recognition) -> Opening:
    kind, finest = found.kind.kind.text, found.kind.finest
    link = _LINKS.get(kind, "showing") if kind not in ART else "with"
    if finest.text in _COLOURED:
        return Opening(finest.phrase.split()[0].capitalize(), finest.text, link)
    return Opening(_capitalised(finest.phrase), link=link)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _is_grey(pixels: NDArray[np.uint8]) -> bool:
    return bool(np.ptp(pixels[::4, ::4], axis=-1).max() <= _GREY_RANGE)
