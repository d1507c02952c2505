"""Writes a picture's captions: it searches, drafts, and words the drafts to suit the picture's kind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scenewise_models.captioning.beam import BeamOptions, Hypothesis
from scenewise_models.captioning.claims import Claims
from scenewise_models.captioning.drafts import Draft, Drafter, phrase_bar
from scenewise_models.captioning.grammar import Grammar
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.people import GENDERED_WORDS
from scenewise_models.captioning.search import CaptionGraphs, CaptionSearch
from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.manifest import Manifest
from scenewise_models.naming.recognition import ART, Recognition
from scenewise_models.naming.tables import Floats, NameTables
from scenewise_models.results import Caption, CaptionOptions
from scenewise_models.scene.scene_graphs import SceneGraphs

_CAUTION = 1.75
"""The confidence is the fitted chance to this power. People publish by it, so it must err on the low side."""


class CaptionWriter:
    def __init__(
        self, graphs: CaptionGraphs, manifest: Manifest, grounding: Grounding, tables: NameTables
    ) -> None:
        self.manifest, self._lexicon = manifest, tables.lexicon
        self.grammar = Grammar(Vocabulary(manifest.words), tables.lexicon)
        self.search = CaptionSearch(graphs, self.grammar, grounding, tables, manifest)
        self.claims = Claims(self.grammar, grounding, tables)
        self._are_people = np.array([name == "person" for name in (*manifest.classes, "")])

    def write(
        self, scenes: SceneGraphs, found: Sequence[Recognition], options: CaptionOptions
    ) -> list[tuple[Caption, ...]]:
        """Returns each picture's candidates, best first."""
        found = [self._sayable(one, options) for one in found]
        if not (self.manifest.house_style or options.attention or any(one.shows_a_scene for one in found)):
            return [
                (self._caption(Draft((), one.kind.probability), one, options.word_limit),) for one in found
            ]
        alpha = self.manifest.alpha if options.alpha is None else options.alpha
        # Many of a beam's captions differ only in an article.
        beam = BeamOptions(max(options.beam_width, 3 * options.candidates - 2), options.word_limit)
        memories, trust = self.search.remember(scenes, found), self.search.trust(scenes, found)
        decoding = self.search.decoding(memories, trust, alpha, options.people == "neutral")
        searched = self.search.run(decoding, found, beam)
        written = []
        for row, (picture, hypotheses) in enumerate(zip(found, searched, strict=True)):
            scores, labels = scenes.regions.scores[row, 1:], scenes.regions.labels[row, 1:]
            bar = phrase_bar(self.manifest, picture, scores, self._are_people[labels])
            drafts = self._drafts(hypotheses, picture, trust[row], bar, options.word_limit)[
                : options.candidates
            ]
            captions = [self._caption(draft, picture, options.word_limit) for draft in drafts]
            if options.attention:
                weights = np.zeros((len(captions[0].text.split()), scenes.listed[row].sum()))
                if tokens := drafts[0].tokens:
                    places = [place for _, place in self._words(tokens, picture)]
                    on_nodes = self.search.follow(memories, trust, alpha, row, tokens)[1][places]
                    weights[-len(places) :] = self.search.region_attention(on_nodes, scenes, row, picture)
                captions[0] = replace(captions[0], attention=tuple(map(tuple, weights.tolist())))
            written.append(tuple(captions))
        return written

    def _drafts(
        self, hypotheses: Sequence[Hypothesis], found: Recognition, trust: Floats, bar: float, max_words: int
    ) -> list[Draft]:
        """Returns at least one, best first. A draft with no tokens says only the picture's kind."""
        room, drafts = max_words - len(self._opening(found)), []
        if found.shows_a_scene or self.manifest.house_style:
            claims = self.claims.about(found, trust)
            drafter = Drafter(self.grammar, claims, self._lexicon, self.manifest, found, bar, room)
            drafts = drafter.drafts(hypotheses)
        return drafts or [Draft((), found.kind.probability)]

    def _caption(self, draft: Draft, found: Recognition, max_words: int) -> Caption:
        if draft.tokens:
            opening = self._opening(found)
            text = " ".join([*opening, *(word for word, _ in self._words(draft.tokens, found))])
            confidence = draft.confidence**_CAUTION * (found.kind.probability if opening else 1)
        else:
            finest, kind = found.kind.finest.phrase, found.kind.kind.phrase
            text, confidence = finest if len(finest.split()) <= max_words else kind, draft.confidence
        return Caption(f"{text[0].upper()}{text[1:]}.", confidence)

    def _opening(self, found: Recognition) -> list[str]:
        is_art = found.kind.kind.text in ART and not self.manifest.house_style
        return ["a", found.kind.kind.text, "of"] if is_art else []

    def _words(self, tokens: Sequence[int], found: Recognition) -> list[tuple[str, int]]:
        return self.grammar.words(tokens, [one.name for one in found.names])

    def _sayable(self, found: Recognition, options: CaptionOptions) -> Recognition:
        """Broadens each name that is too long for the word limit, or is gendered where people are neutral."""

        def can_say(number: int) -> bool:
            name = self._lexicon.names[number]
            is_gendered = (
                options.people == "neutral" and name.topic == "people" and name.text in GENDERED_WORDS
            )
            return not (name.is_group or is_gendered or len(name.phrase.split()) > options.word_limit)

        broadened = (
            (one, next(filter(can_say, self._lexicon.lineage(one.name)), None)) for one in found.names
        )
        return found._replace(names=[one._replace(name=name) for one, name in broadened if name is not None])
