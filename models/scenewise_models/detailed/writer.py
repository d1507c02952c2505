"""Writes a picture's detailed captions: it drafts, ends each draft in a few ways, and ranks the results."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from numpy.typing import NDArray

from scenewise_models.detailed.context import borne_out, hinted, proper_words, without_brands
from scenewise_models.detailed.drafting import Draft, Drafter
from scenewise_models.detailed.judging import Evidence, chance
from scenewise_models.detailed.openings import SURE_KIND, as_read, main_subject, openings
from scenewise_models.detailed.smolvlm import SmolVlm
from scenewise_models.detailed.wording import content_words, endings, in_neutral_words, is_gendered, polished
from scenewise_models.naming.lexicon import Lexicon, Name
from scenewise_models.naming.recognition import Recognition
from scenewise_models.naming.tables import Floats, dot, unit
from scenewise_models.pictures.decoding import Picture
from scenewise_models.reading.quoting import is_about_text, quoted, shortened, word_count
from scenewise_models.results import Caption, CaptionOptions, Scene

_ENDINGS_OF_A_DRAFT, _TELLING_WORDS = 2, 4
"""A sentence with fewer content words than this is used only where its draft gives no longer one."""
_WORD_BONUS, _HINT_BONUS, _NAME_BONUS = 0.005, 0.35, 0.2
"""These are added to a sentence's chance when ranking, since the safest one is seldom the most useful."""
_CONTINENTS = "Africa Antarctica Asia Australia Europe North South America United States"
_QUICK_SHARE = 0.45
"""A quick caption that stands in for a detailed one says too little, so it is always doubtful."""
_BEFORE_A_QUOTE = "The text reads"
_ENDS_WITH_WORDS = re.compile(r" (text|writing|lettering|label)\.$")


class Sentence(NamedTuple):
    text: str
    draft: Draft
    surprises: list[float]
    """Those of the tokens that SmolVLM chose for it."""


class Judged(NamedTuple):
    caption: str
    """The sentence, with any quotation."""
    evidence: Evidence
    bonus: float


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
        judged = self.judged(picture, found, scene, options)
        judged.sort(key=lambda one: chance(one.evidence) + one.bonus, reverse=True)
        best: dict[str, Caption] = {}
        for one in judged:
            best.setdefault(one.caption, Caption(one.caption, chance(one.evidence)))
        quick = scene.captions[0]
        return tuple(best.values())[: options.candidates] or (
            Caption(quick.text, _QUICK_SHARE * quick.confidence),
        )

    def judged(
        self, picture: Picture, found: Recognition, scene: Scene, options: CaptionOptions
    ) -> list[Judged]:
        found, main_words = as_read(found, picture, scene), scene.main_words

        def agreements(texts: Sequence[str]) -> Floats:
            return dot(unit(self._text_vectors(texts)), found.picture)

        subject, nouns = main_subject(found, self._lexicon), self._lexicon.forms
        begun = openings(found, self._lexicon, picture.pixels, has_words=bool(main_words))
        if hint := borne_out(options.context, (subject or found.kind.finest).phrase, nouns, agreements):
            begun.append(hinted(hint, begun[-1], self._lexicon))
        names = proper_words(hint)
        if found.kind.kind.text == "map":  # Left free, SmolVLM names the wrong place more often than not.
            names |= proper_words(f"{_CONTINENTS} {main_words}")
        # With no words to quote, "a building with a sign" tells nothing, and SmolVLM is fond of it.
        is_of_a_sign = any("sign" in self._lexicon.names[one.name].text for one in found.names[:1])
        banned = () if main_words or is_of_a_sign else ("sign", "label")
        task = _Task(found, subject, main_words, options, nouns, names, hint)
        drafts = self._drafter.drafts(picture.image, begun, task.room, names, banned)
        sentences = [one for draft in drafts for one in task.sentences(draft)]
        texts = list(dict.fromkeys(one.text for one in sentences))
        if not texts:
            return []
        cosines = agreements([without_brands(text, hint, nouns) for text in texts])
        agreed = dict(zip(texts, (10 * cosines).tolist(), strict=True))
        return [task.judged(one, drafts, agreed) for one in sentences]


@dataclass(frozen=True)
class _Task:
    """What is known of one picture, and what was asked for."""

    found: Recognition
    subject: Name | None
    main_words: str
    options: CaptionOptions
    nouns: Collection[str]
    names: Collection[str]
    hint: str
    """The part of the context that the picture bears out."""

    @property
    def room(self) -> int:
        """The most words for the first sentence. A graphic's own words matter more than its description."""
        limit = self.options.word_limit
        if self.found.shows_a_scene or not self.main_words:
            return limit
        return max(min(limit, 6), limit - word_count(f"{_BEFORE_A_QUOTE} {self.main_words}"))

    def sentences(self, draft: Draft) -> list[Sentence]:
        """Returns the first few ways to end a draft. The later a phrase, the likelier that it is invented."""
        sentences, is_neutral = [], self.options.people == "neutral"
        for text, end in endings(draft.text, draft.fixed, draft.is_whole, self.nouns, self.names):
            text = polished(in_neutral_words(text) if is_neutral else text)
            if (
                len(text.split()) > self.room
                or (is_neutral and is_gendered(text))
                or self._retells(draft, end)
            ):
                break
            sentences.append(
                Sentence(text, draft, [value for start, value in draft.surprises if start < end])
            )
        telling = (one for one in sentences if not self._words_lacking(one))
        return list(islice(telling, _ENDINGS_OF_A_DRAFT)) or sentences[-1:]

    def judged(self, one: Sentence, drafts: Sequence[Draft], agreed: dict[str, float]) -> Judged:
        found, words = self.found, set(content_words(one.text))
        elsewhere = {word for draft in drafts if draft is not one.draft for word in content_words(draft.text)}
        hint = set(content_words(self.hint))
        has_name = bool(self.subject and self.subject.text.lower() in one.text.lower())
        evidence = Evidence(
            constant=1,
            agreement=agreed[one.text],
            behind_the_best=max(agreed.values()) - agreed[one.text],
            surprise=sum(one.surprises) / 10,
            greatest_surprise=max(one.surprises, default=0),
            words_lacking=self._words_lacking(one),
            shared=len(words & elsewhere) / max(len(words), 1),
            name_surprise=one.draft.subject_surprise / 10 if found.shows_a_scene else 0,
            is_graphic=not found.shows_a_scene,
            quotes=bool(self.main_words) and not found.shows_a_scene,
        )
        bonus = (
            _WORD_BONUS * len(words)
            + _HINT_BONUS * len(words & hint) / max(len(hint), 1)
            + (_NAME_BONUS * found.names[0].probability if has_name else 0)
        )
        return Judged(self._with_words(one.text), evidence, bonus)

    def _words_lacking(self, one: Sentence) -> int:
        is_enough = bool(self.main_words) and not self.found.shows_a_scene
        return 0 if is_enough else max(0, _TELLING_WORDS - len(content_words(one.text)))

    def _retells(self, draft: Draft, end: int) -> bool:
        """SmolVLM garbles a graphic's words as it retells them, and the backbone agrees with any garbling."""
        said = set(content_words(draft.text[draft.fixed : end])) & set(
            re.findall(r"\w{4,}", self.main_words.lower())
        )
        return bool(said) and not self.found.shows_a_scene and self.found.kind.probability >= SURE_KIND

    def _with_words(self, sentence: str) -> str:
        """The quotation follows the thing that bears the words, or else is a sentence of its own."""
        kind, limit = self.found.kind.kind.text, self.options.word_limit
        if _ENDS_WITH_WORDS.search(sentence):
            return quoted(sentence, "document", self.main_words, limit)
        is_bare = sentence.endswith(f"{self.found.kind.finest.text}.")
        if is_about_text(sentence, kind) and (self.found.shows_a_scene or is_bare):
            return quoted(sentence, kind, self.main_words, limit)
        words = shortened(self.main_words, limit - word_count(f"{sentence} {_BEFORE_A_QUOTE}"))
        return f'{sentence} {_BEFORE_A_QUOTE} "{words}".' if words else sentence
