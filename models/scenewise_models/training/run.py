"""The second half of a run: from cached scenes to the caption and search models, and the weights folder."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.data.relations import PREDICATES
from scenewise_models.manifest import Manifest
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.confidence import GRAPHICS, Confidence
from scenewise_models.networks.grounding import Grounding
from scenewise_models.networks.heads import Heads
from scenewise_models.networks.hubness import Hubness
from scenewise_models.networks.vsrn import PARTS
from scenewise_models.training.captions.calibration import fit_good, fit_graphic, right_names, search_floor
from scenewise_models.training.captions.grounding import fill_grounding
from scenewise_models.training.captions.hallucination import Hallucinations
from scenewise_models.training.captions.optimisation import (
    move_halfway,
    start_from_frequencies,
    train_captioner,
    tune_captioner,
)
from scenewise_models.training.captions.validation import CaptionValidator, best_of
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.recipe import SearchRecipe
from scenewise_models.training.core.targets import Captions
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.encoder import Gallery, Texts
from scenewise_models.training.scene.pairs import PairSampler, Photoless
from scenewise_models.training.scene.stages import SceneStages
from scenewise_models.training.scene.synthetic_features import FeatureSynthesiser
from scenewise_models.training.search.hubness import fit_hubness
from scenewise_models.training.search.keywords import keywords
from scenewise_models.training.search.optimisation import Keywords, Vsrn, train_search

log = logging.getLogger(__name__)

_MOST_PAIRS_TO_FIT = 40_000


class Run:
    """Each model is trained when first asked for, unless the work folder has it."""

    def __init__(self, stages: SceneStages) -> None:
        self.encoder = stages.encoder
        self.corpus, self.recipe, self.device = stages.corpus, stages.recipe, stages.device
        self._photos = self.corpus.train + self.corpus.photoless
        self.vocabulary = Vocabulary.from_captions(captions_of(self._photos), self.recipe.scenes.word_count)
        self._stage = self.encoder.stage.then("pairs", self.recipe.scenes)

    @cached_property
    def pairs(self) -> PairSampler:
        captions = Captions.of(self._photos, self.vocabulary, self.device)
        real = PairSampler(
            self.encoder.scenes(self.corpus.train, self.recipe.scenes.views),
            len(self.corpus.train),
            None,
            captions,
        )
        if not self.corpus.photoless:
            return real
        self._stage.reseed(0)
        count = min(len(captions_of(self.corpus.train)), _MOST_PAIRS_TO_FIT)
        scenes, caption, _ = real.batches(self._stage, count)(0)
        words, noise = captions.words[caption], self.recipe.scenes.noise
        synthesise = FeatureSynthesiser(
            scenes, words, len(self.vocabulary), self.encoder.reader.pooler, noise
        )
        return replace(
            real,
            photoless=Photoless(self.encoder.layouts(self.corpus.photoless, self.corpus.classes), synthesise),
        )

    @cached_property
    def _search_data(self) -> tuple[PairSampler, Texts, Keywords]:
        """The pairs whose captions the backbone has read, those captions, and the one-word queries."""
        chosen = self.recipe.texts
        photos = self.corpus.train + self.corpus.photoless[: chosen.photoless]
        photos = [replace(photo, captions=photo.captions[: chosen.per_photo]) for photo in photos]
        captions = Captions.of(photos, self.vocabulary, self.device)
        words, shown = keywords(self.corpus.train, self.corpus.classes, chosen.keywords)
        return (
            replace(self.pairs, captions=captions),
            self.encoder.texts(captions_of(photos)),
            Keywords(self.encoder.texts(words), shown.to(self.device)),
        )

    def validator(self, photos: list[Photo], grounding: Grounding | None = None) -> CaptionValidator:
        captions = Captions.of(photos, self.vocabulary, self.device)
        return CaptionValidator(self.encoder.scenes(photos), captions, self.vocabulary, grounding)

    @cached_property
    def grounding(self) -> Grounding:
        classes, vocabulary = self.corpus.classes, self.vocabulary

        def fill(grounding: Grounding) -> None:
            inputs = self.encoder.reader.detector, classes, vocabulary, self.pairs.captions.words
            fill_grounding(grounding, *inputs, lambda texts: self.encoder.texts(texts).pooled)

        return self._stage.then("grounding").network(
            lambda: Grounding(len(classes), len(vocabulary)), fill, self.device
        )

    @cached_property
    def _galleries(self) -> list[Gallery]:
        return [self.encoder.gallery(photos) for photos in (self.corpus.val, *self.corpus.other_val)]

    def captioner(self, kind: str, tuned: bool = True) -> Captioner:
        recipe, pairs, validator = self.recipe, self.pairs, self.validator(self.corpus.val)
        first = self._stage.then(f"captions-{kind}", recipe.captions)
        second = first.then(f"tuning-{kind}", recipe.tuning)

        def build() -> Captioner:
            sizes = len(self.corpus.classes), len(PREDICATES), len(self.vocabulary)
            return Captioner(kind, *sizes, dropout=recipe.captions.dropout)

        def report(captioner: Captioner, stage: Stage) -> None:
            log.info(
                "%s: val CIDEr-D %.1f", stage.name, validator.scores(validator.search([captioner])).mean()
            )

        def train(captioner: Captioner) -> None:
            start_from_frequencies(captioner.decoder, pairs.captions.words)
            train_captioner(captioner, pairs, recipe.captions, first)
            report(captioner, first)

        def tune(captioner: Captioner) -> None:
            captioner.load_state_dict(trained.state_dict())
            invents = Hallucinations(self._photos, self.corpus.classes, self.vocabulary, self.device)
            tune_captioner(captioner, pairs, invents, recipe.tuning, second)
            report(captioner, second)

        trained = first.network(build, train, self.device)
        if tuned and recipe.tuning.steps:
            move_halfway(trained, second.network(build, tune, self.device))
        return trained

    def _search_stage(self, parts: tuple[str, ...], recipe: SearchRecipe) -> Stage:
        return self._stage.then(
            "search", parts, recipe, self.recipe.texts, list(map(photos_key, self.corpus.other_val))
        )

    def vsrn(self, parts: tuple[str, ...], recipe: SearchRecipe) -> Vsrn:
        stage, inputs = (
            self._search_stage(parts, recipe),
            (*self._search_data, len(self.vocabulary), self._galleries),
        )
        return stage.network(
            lambda: Vsrn(len(self.corpus.classes), parts),
            lambda vsrn: train_search(vsrn, *inputs, recipe, stage),
            self.device,
        )

    def search(self) -> tuple[Vsrn, Hubness]:
        vsrn, stage = (
            self.vsrn(PARTS, self.recipe.search),
            self._search_stage(PARTS, self.recipe.search).then("hubness"),
        )

        def train(hubness: Hubness) -> None:
            fit_hubness(hubness, vsrn, self._search_data[1], self._galleries)

        return vsrn, stage.network(Hubness, train, self.device)

    def _confidence(self, branches: Sequence[Captioner], alpha: float, length_power: float) -> Confidence:
        validator, confidence = self.validator(self.corpus.val, self.grounding), Confidence().to(self.device)
        found = validator.search(branches, alpha)
        fit_good(confidence, best_of(found, length_power), validator.scores(found, length_power))
        fit_graphic(confidence, self._galleries[0].scenes.pooled.float(), self.encoder.texts(GRAPHICS).pooled)
        return confidence

    def _search_floor(self, vsrn: Vsrn, hubness: Hubness) -> float:
        val, classes = self._galleries[0], self.corpus.classes
        pictures = hubness(vsrn.pictures(val.scenes))
        for_names = vsrn.texts(self.encoder.texts(classes)) @ pictures.T
        for_captions = (vsrn.texts(val.texts) * pictures[val.photo_of]).sum(1)
        return search_floor(for_captions, for_names[right_names(self.corpus.val, classes).to(self.device)])

    def save(self, folder: Path) -> None:
        corpus, reader = self.corpus, self.encoder.reader
        branches = self.captioner("semantic"), self.captioner("spatial")
        vsrn, hubness = self.search()
        alpha, length_power = self.validator(corpus.val, self.grounding).choose_fusion(branches)
        data = {
            "photos": len(corpus.train),
            "photoless": len(corpus.photoless),
            "relations": list(corpus.relations),
        }
        manifest = Manifest(
            classes=corpus.classes,
            other_names=corpus.other_names,
            predicates=PREDICATES,
            words=list(self.vocabulary.words),
            object_floor=reader.builder.object_floor,
            alpha=alpha,
            length_power=length_power,
            search_floor=self._search_floor(vsrn, hubness),
            recipe={**asdict(self.recipe), "data": data, "device": self.device.type},
        )
        heads = Heads(manifest)
        heads.detector, heads.regions, heads.relations = reader.detector, reader.pooler, reader.relations
        heads.caption_semantic, heads.caption_spatial = branches
        heads.grounding = self.grounding
        heads.confidence = self._confidence(branches, alpha, length_power)
        heads.search_picture, heads.search_text, heads.hubness = vsrn.picture, vsrn.text, hubness
        folder.mkdir(parents=True, exist_ok=True)
        heads.save(folder)
        manifest.save(folder)
