"""Adapts the caption and search models to a user's photos. The detector and relations stay as they are."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from scenewise_models import model_ids
from scenewise_models.captioning.vocabulary import UNKNOWN, Vocabulary
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.errors import InputError
from scenewise_models.manifest import Manifest
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.heads import Heads
from scenewise_models.training.captions.calibration import fit_good, search_floor
from scenewise_models.training.captions.optimisation import train_captioner, tune_captioner
from scenewise_models.training.captions.validation import CaptionValidator, best_of
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.features import backbone_on
from scenewise_models.training.core.recipe import CaptionRecipe, SearchRecipe, TuningRecipe
from scenewise_models.training.core.targets import Captions
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.encoder import Encoder
from scenewise_models.training.scene.pairs import PairSampler
from scenewise_models.training.scene.scenes import SceneReader
from scenewise_models.training.search.keywords import keywords
from scenewise_models.training.search.optimisation import Keywords, Vsrn, fit_search, mean_reciprocal_rank

LEAST_PHOTOS = 16
LEAST_FOR_CALIBRATION = 50
"""With fewer held-out photos, the confidence, the search models and their floor stay as they are."""
_HELD_OUT_EVERY, _MOST_HELD_OUT = 8, 500
_NEW_WORD_COUNT, _STEPS_FOR_A_NEW_WORD = 2, 80
_PASSES, _BATCH = 4, 64
_MOST_KEYWORDS = 300


class Scores(NamedTuple):
    cider: float
    recall: float


class Finetuning:
    """`heads` and `manifest` are those of `weights` until an `adapt_` method changes them."""

    def __init__(
        self,
        photos: list[Photo],
        weights: Path,
        work: Path,
        backbone_dir: Path | None,
        device: torch.device,
    ) -> None:
        if len(photos) < LEAST_PHOTOS:
            raise InputError(f"Fine-tuning needs {LEAST_PHOTOS} captioned photos or more, not {len(photos)}.")
        self.manifest, self.heads = Manifest.load(weights), Heads.load(weights).to(device)
        self._device = device
        self._stage = Stage.at(
            work, "finetune", 0, model_ids.caption_id(weights), model_ids.search_id(weights), device.type
        )
        order = torch.randperm(len(photos), generator=torch.Generator().manual_seed(0)).tolist()
        cut = min(len(photos) // _HELD_OUT_EVERY, _MOST_HELD_OUT)
        self.held_out, training = [photos[n] for n in order[:cut]], [photos[n] for n in order[cut:]]

        theirs = Vocabulary.from_captions(captions_of(training), _NEW_WORD_COUNT)
        self.new_words = sorted(set(theirs.words) - set(self.manifest.words))
        self.manifest = replace(self.manifest, words=self.manifest.words + self.new_words)
        self._vocabulary = Vocabulary(self.manifest.words)
        for branch in self._branches:
            branch.decoder.add_words(len(self.new_words), like=UNKNOWN)
        self.heads.grounding.add_words(len(self.new_words))

        heads = self.heads
        reader = SceneReader(heads.detector, heads.regions, heads.relations, self.manifest.object_floor)
        self._encoder = Encoder(backbone_on(device, backbone_dir, work), reader, self._stage)
        self._val, train = self._encoder.gallery(self.held_out), self._encoder.gallery(training)
        captions = Captions.of(training, self._vocabulary, device)
        self._pairs = PairSampler(train.scenes, len(training), None, captions)
        self._training, self._texts = training, train.texts
        self._stage = self._stage.then("adapt", photos_key(training))
        # References are scored with every one of their words, also those that the model cannot say.
        everything = Vocabulary.from_captions(captions_of(self.held_out), 1)
        scored = Vocabulary(
            [*self._vocabulary.words, *sorted(set(everything.words) - set(self.manifest.words))]
        )
        self._validator = CaptionValidator(
            self._val.scenes,
            Captions.of(self.held_out, scored, device),
            self._vocabulary,
            self.heads.grounding,
        )

    @property
    def _branches(self) -> tuple[Captioner, Captioner]:
        return self.heads.caption_semantic, self.heads.caption_spatial

    def _vsrn(self) -> Vsrn:
        vsrn = Vsrn(len(self.manifest.classes), self.heads.search_picture.parts)
        vsrn.picture, vsrn.text = self.heads.search_picture, self.heads.search_text
        return vsrn.eval()

    @torch.no_grad()
    def _vectors(self, vsrn: Vsrn) -> tuple[torch.Tensor, torch.Tensor]:
        gallery = self._val
        return self.heads.hubness(vsrn.pictures(gallery.scenes)), vsrn.texts(gallery.texts)

    def scores(self) -> Scores:
        """Scores the present heads on the held-out photos."""
        found = self._validator.search(self._branches, self.manifest.alpha)
        ranks = self._val.ranks(*self._vectors(self._vsrn()))
        cider = self._validator.scores(found, self.manifest.length_power).mean()
        return Scores(float(cider), 100 * float((ranks == 1).float().mean()))

    def adapt_captions(self) -> None:
        steps = max(20, _PASSES * len(self._pairs.captions.photo_of) // _BATCH)
        recipe, tuning = (
            CaptionRecipe(max(steps, _STEPS_FOR_A_NEW_WORD), _BATCH, rate=1.5e-3),
            TuningRecipe(steps, 32, rate=2e-4, decay=0.0, muon=False),
        )

        def adapt(branch: Captioner, stage: Stage) -> None:
            def train(one: Captioner) -> None:
                train_captioner(one, self._pairs, recipe, stage)

            def tune(one: Captioner) -> None:
                tune_captioner(one, self._pairs, None, tuning, second)

            second = stage.then(f"tuning-{stage.name.partition('-')[2]}")
            stage.network(lambda: branch, train, self._device)
            second.network(lambda: branch.requires_grad_(True), tune, self._device)

        for name, branch in zip(("semantic", "spatial"), self._branches, strict=True):
            adapt(branch, self._stage.then(f"captions-{name}"))
        found, power = self._validator.search(self._branches, self.manifest.alpha), self.manifest.length_power
        if len(self.held_out) >= LEAST_FOR_CALIBRATION:
            fit_good(self.heads.confidence, best_of(found, power), self._validator.scores(found, power))

    def adapt_search(self) -> bool:
        """Returns False, and leaves search and its id alone, unless held-out photos are then found better."""
        if len(self.held_out) < LEAST_FOR_CALIBRATION:
            return False
        before, stage, gallery = self._vsrn(), self._stage.then("search"), self._val
        batch = min(256, len(self._pairs.captions.photo_of))
        recipe = SearchRecipe(
            max(5, _PASSES * len(self._pairs.captions.photo_of) // batch), batch, 2e-4, muon=False
        )
        words, shown = keywords(self._training, [], min(_MOST_KEYWORDS, len(self._training)))
        read = self._encoder.texts(words)
        inputs = self._pairs, self._texts, Keywords(read, shown.to(self._device)), len(self._vocabulary)
        after = stage.network(
            lambda: copy.deepcopy(before),
            lambda vsrn: fit_search(vsrn, *inputs, recipe, stage),
            self._device,
        )
        pictures, texts = self._vectors(after)
        if mean_reciprocal_rank([gallery.ranks(pictures, texts)]) <= mean_reciprocal_rank(
            [gallery.ranks(*self._vectors(before))]
        ):
            return False
        self.heads.search_picture, self.heads.search_text = after.picture, after.text
        floor = search_floor((texts * pictures[gallery.photo_of]).sum(1))
        self.manifest = replace(self.manifest, search_floor=min(floor, self.manifest.search_floor))
        return True
