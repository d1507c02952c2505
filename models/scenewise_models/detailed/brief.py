"""What is known of one picture and what was asked for, and so which sentences its drafts may become."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scenewise_models.detailed.context import proper_words
from scenewise_models.detailed.drafting import Draft
from scenewise_models.detailed.openings import SURE_KIND
from scenewise_models.detailed.wording import (
    content_words,
    endings,
    in_neutral_words,
    is_gendered,
    names_an_ape,
    polished,
)
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.naming.recognition import Recognition
from scenewise_models.reading.quoting import is_about_text, quoted, shortened, word_count
from scenewise_models.results import CaptionOptions, Scene

_ENDINGS_OF_A_DRAFT, _TELLING_WORDS = 2, 4
"""A sentence with fewer content words than this is used only where its draft gives no longer one."""
_CONTINENTS = "Africa Antarctica Asia Australia Europe North South America"
_MOST_READ_CHARACTERS = 2000
_BEFORE_A_QUOTE = "The text reads"
_ENDS_WITH_WORDS = re.compile(r" (text|writing|lettering|label)\.$")
_PACKAGING = re.compile(r"\b(bottle|jar|can|tin|tube|box|carton|packet|package|book)\b")


class Sentence(NamedTuple):
    text: str
    draft: Draft
    surprises: list[float]
    """Those of the tokens that SmolVLM chose for it."""


@dataclass(frozen=True)
class Brief:
    found: Recognition
    scene: Scene
    hint: str
    """The part of the context that the picture bears out."""
    options: CaptionOptions
    lexicon: Lexicon

    @property
    def quotes_a_graphic(self) -> bool:
        return bool(self.scene.main_words) and not self.found.shows_a_scene

    @property
    def room(self) -> int:
        """The most words for the first sentence. A graphic's own words matter more than its description."""
        limit = self.options.word_limit
        left = limit - word_count(f"{_BEFORE_A_QUOTE} {self.scene.main_words}")
        return max(min(limit, 6), left) if self.quotes_a_graphic else limit

    @cached_property
    def names(self) -> set[str]:
        """The proper names that may be said. Left free, SmolVLM names the wrong place on most maps."""
        read = "" if self.found.shows_a_scene else self.scene.text[:_MOST_READ_CHARACTERS]
        places = _CONTINENTS if self.found.kind.kind.text == "map" else ""
        return proper_words(self.hint) | set(
            filter(str.istitle, re.findall(r"\b[^\W\d]+\b", f"{read} {places}"))
        )

    @property
    def banned(self) -> tuple[str, ...]:
        """With no words to quote, "a building with a sign" tells nothing, and SmolVLM is fond of it."""
        is_of_a_sign = any("sign" in self.lexicon.names[one.name].text for one in self.found.names[:1])
        return () if self.scene.main_words or self.scene.small_words or is_of_a_sign else ("sign", "label")

    def sentences(self, draft: Draft) -> list[Sentence]:
        """Returns the first few ways to end a draft. The later a phrase, the likelier that it is invented."""
        sentences = []
        for text, end in endings(draft.text, draft.fixed, draft.is_whole, self.lexicon.forms, self.names):
            text = polished(in_neutral_words(text) if self.options.people == "neutral" else text)
            if not self._allows(text) or self._retells(draft.text[draft.fixed : end]):
                break
            surprises = [surprise for start, surprise in draft.surprises if start < end]
            sentences.append(Sentence(text, draft, surprises))
        telling = [one for one in sentences if not self.words_lacking(one.text)]
        return telling[:_ENDINGS_OF_A_DRAFT] or sentences[-1:]

    def words_lacking(self, sentence: str) -> int:
        return 0 if self.quotes_a_graphic else max(0, _TELLING_WORDS - len(content_words(sentence)))

    def with_quotation(self, sentence: str) -> str:
        """The quotation follows the thing that bears the words, or else is a sentence of its own."""
        kind, limit, words = self.found.kind.kind.text, self.options.word_limit, self.scene.main_words
        if _ENDS_WITH_WORDS.search(sentence):
            return quoted(sentence, "document", words or self.scene.small_words, limit)
        is_bare = sentence.endswith(f"{self.found.kind.finest.text}.")
        if is_about_text(sentence, kind) and (self.found.shows_a_scene or is_bare):
            return quoted(sentence, kind, words or self.scene.small_words, limit)
        if _PACKAGING.search(sentence):
            words = words or self.scene.small_words
        words = shortened(words, limit - word_count(f"{sentence} {_BEFORE_A_QUOTE}"))
        return f'{sentence} {_BEFORE_A_QUOTE} "{words}".' if words else sentence

    def _allows(self, sentence: str) -> bool:
        """No person may be called an ape, so that word needs the backbone to have found a primate."""
        if len(sentence.split()) > self.room or (self.options.people == "neutral" and is_gendered(sentence)):
            return False
        found = [one.name for one in self.found.names]
        return not names_an_ape(sentence) or bool(self.lexicon.kinds_of("primate")[found].any())

    def _retells(self, said: str) -> bool:
        """SmolVLM garbles a graphic's words as it retells them, and the backbone agrees with any garbling."""
        read = set(re.findall(r"\w{4,}", self.scene.main_words.lower()))
        is_sure = self.found.kind.probability >= SURE_KIND
        return self.quotes_a_graphic and is_sure and not read.isdisjoint(content_words(said))
