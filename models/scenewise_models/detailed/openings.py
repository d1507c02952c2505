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

_LIKELY_KIND, SURE_KIND, _SURELY_A_PHOTO = 0.5, 0.6, 0.85
_LEAST_NAME, _LEAST_HINT = 0.3, 0.5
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
    """The request says that the picture is about this."""


FREE = Opening("A")


def openings(
    found: Recognition, lexicon: Lexicon, pixels: NDArray[np.uint8], *, has_words: bool
) -> list[Opening]:
    """The first is ours. A second leaves SmolVLM free, unless the picture is surely a graphic with words."""
    kind, is_sure = found.kind.kind.text, found.kind.probability >= SURE_KIND
    if not found.shows_a_scene and (is_sure or has_words):
        return [_of_a_graphic(found)] if is_sure and has_words else [_of_a_graphic(found), FREE]
    medium = f"A {kind} of" if kind in ART and found.shows_a_scene else ""
    if kind == "photo" and found.kind.probability >= _SURELY_A_PHOTO and _is_grey(pixels):
        medium = "A black and white photo of"
    if subject := main_subject(found, lexicon):
        free = Opening(medium) if medium and is_sure else FREE
        if words := f"{medium} {subject.phrase.removesuffix(subject.text)}".strip():
            return [Opening(capitalised(words), subject.text), free]
        return [Opening(capitalised(subject.text)), free]
    likely = (lexicon.names[one.name] for one in found.names if one.probability >= _LEAST_HINT)
    hint = next((name.phrase for name in likely if name.text != "person"), "")
    return [Opening(medium or FREE.words, is_second_choice=not (medium or hint), hint=hint), FREE]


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
    """The backbone sees a square, and counts no words, so it takes many a banner for something else.

    A graphic of an uncertain kind is called only that.
    """
    if scene.main_words and not found.shows_a_scene and found.kind.probability < _LIKELY_KIND:
        found = found._replace(kind=FoundKind(_DOCUMENT, _GRAPHIC, found.kind.probability))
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
    return Opening(capitalised(finest.phrase), link=link)


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _is_grey(pixels: NDArray[np.uint8]) -> bool:
    return bool(np.ptp(pixels[::4, ::4], axis=-1).max() <= _GREY_RANGE)
