"""Writes a picture's detailed captions: it drafts, ends each draft in a few ways, and ranks the results."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from numpy.typing import NDArray

from scenewise_models.detailed.brief import Brief, Sentence
from scenewise_models.detailed.context import borne_out, hinted, unseen, without_brands
from scenewise_models.detailed.drafting import Draft, Drafter
from scenewise_models.detailed.judging import Evidence, chance
from scenewise_models.detailed.openings import as_read, main_subject, openings
from scenewise_models.detailed.smolvlm import SmolVlm
from scenewise_models.detailed.wording import content_words
from scenewise_models.naming.lexicon import Lexicon, Name
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats, dot, unit
from scenewise_models.pictures.decoding import Picture
from scenewise_models.results import Caption, CaptionOptions, Scene

_WORD_BONUS, _HINT_BONUS, _NAME_BONUS, _QUOTE_BONUS = 0.005, 0.5, 0.2, 0.25
"""These are added to a sentence's chance when ranking, since the safest one is seldom the most useful."""
_EMPTY = ("plain background", "noise pattern", "blank page")
"""SmolVLM would invent something to see in these."""
_AS_WRITTEN = re.compile(r"[\w'-]+")
_QUICK_SHARE = 0.45
"""A quick caption that stands in for a detailed one says too little, so it is always doubtful."""


class DetailedWriter:
    """It is thread-safe. `text_vectors` gives the backbone's pooled vectors."""

    def __init__(
        self, model: SmolVlm, lexicon: Lexicon, text_vectors: Callable[[Sequence[str]], NDArray]
    ) -> None:
        self._drafter, self._lexicon, self._text_vectors = Drafter(model), lexicon, text_vectors

    def write(
        self, picture: Picture, found: Recognition, scene: Scene, options: CaptionOptions
    ) -> tuple[Caption, ...]:
        """Returns the candidates, best first. Where no draft can be used, it is the quick caption."""
        stand_in = (Caption(scene.captions[0].text, _QUICK_SHARE * scene.captions[0].confidence),)
        if found.kind.finest.text in _EMPTY and not scene.main_words:
            return stand_in
        found, lexicon = as_read(found, picture, scene), self._lexicon
        subject, agreements = main_subject(found, lexicon), partial(self._agreements, found)
        hint = borne_out(options.context, (subject or found.kind.finest).phrase, lexicon.forms, agreements)
        brief = Brief(found, scene, hint, options, lexicon)
        begun = openings(found, lexicon, picture.pixels, has_words=bool(scene.main_words))
        begun += [hinted(hint, begun[-1], lexicon)] if hint else []
        drafts = self._drafter.drafts(picture.image, begun, brief.room, brief.names, brief.banned)
        sentences = [one for draft in drafts for one in brief.sentences(draft)]
        if hint:
            doubted = unseen(_only_from_the_context(hint, drafts), agreements)
            sentences = [one for one in sentences if doubted.isdisjoint(_AS_WRITTEN.findall(one.text))]
        if not sentences:
            return stand_in

        texts = list(dict.fromkeys(one.text for one in sentences))
        cosines = agreements([without_brands(text, hint, lexicon.forms) for text in texts])
        agreed = dict(zip(texts, cosines.tolist(), strict=True))
        judged = [(one.text, chance(_evidence(one, drafts, agreed, brief))) for one in sentences]
        best: dict[str, float] = {}
        for text, confidence in sorted(judged, key=lambda one: -one[1] - _bonus(one[0], subject, brief)):
            best.setdefault(brief.with_quotation(text), confidence)
        return tuple(map(Caption, best, best.values()))[: options.candidates]

    def _agreements(self, found: Recognition, texts: Sequence[str]) -> Floats:
        return dot(unit(self._text_vectors(texts)), found.picture)


def _only_from_the_context(hint: str, drafts: Sequence[Draft]) -> list[str]:
    """Returns the plain words that only the last draft took from it. Of a name, only the noun counts."""
    *others, last = drafts
    taken = content_words(hint) if last.opening.hint else content_words(hint)[-1:]
    said = set(_AS_WRITTEN.findall(last.text))
    elsewhere = {word for draft in others for word in content_words(draft.text)}
    return [word for word in dict.fromkeys(taken) if word in said and word not in elsewhere]


def _evidence(one: Sentence, drafts: Sequence[Draft], agreed: dict[str, float], brief: Brief) -> Evidence:
    words, is_a_scene = set(content_words(one.text)), brief.found.shows_a_scene
    elsewhere = {word for draft in drafts if draft is not one.draft for word in content_words(draft.text)}
    return Evidence(
        constant=1,
        agreement=10 * agreed[one.text],
        behind_the_best=10 * (max(agreed.values()) - agreed[one.text]),
        surprise=sum(one.surprises) / 10,
        greatest_surprise=max(one.surprises, default=0),
        words_lacking=brief.words_lacking(one.text),
        shared=len(words & elsewhere) / max(len(words), 1),
        name_surprise=one.draft.subject_surprise / 10 if is_a_scene else 0,
        is_graphic=not is_a_scene,
        quotes=brief.quotes_a_graphic,
    )


def _bonus(sentence: str, subject: Name | None, brief: Brief) -> float:
    words, hint = set(content_words(sentence)), set(content_words(brief.hint))
    bonus = _WORD_BONUS * len(words) + _HINT_BONUS * len(words & hint) / max(len(hint), 1)
    if subject and subject.text.lower() in sentence.lower():
        bonus += _NAME_BONUS * brief.found.names[0].probability
    return bonus + _QUOTE_BONUS * (brief.with_quotation(sentence) != sentence)
