"""Adapts the caption and search models to a user's photos. The detector and relations stay as they are."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from scenewise_models import model_ids
from scenewise_models.captioning.grounding import Grounding
from scenewise_models.captioning.vocabulary import UNKNOWN, Vocabulary
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.errors import InputError
from scenewise_models.manifest import Manifest
from scenewise_models.naming.tables import NameTables, names_folder
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.heads import Heads
from scenewise_models.scene.scene_graphs import BRANCHES
from scenewise_models.training.captions.examples import ExampleMaker
from scenewise_models.training.captions.grounding import first_word_vectors
from scenewise_models.training.captions.optimisation import train_captioner, tune_captioner
from scenewise_models.training.captions.reward import Reward
from scenewise_models.training.captions.validation import HeldOut, torch_writer
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.features import backbone_on
from scenewise_models.training.core.recipe import Schedule, SearchRecipe, TuningRecipe
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.encoder import Encoder
from scenewise_models.training.scene.scenes import SceneReader
from scenewise_models.training.search.floor import search_floor
from scenewise_models.training.search.optimisation import SearchPairs, Vsrn, fit_search, mean_reciprocal_rank

LEAST_PHOTOS = 16
LEAST_TO_JUDGE_SEARCH = 50
"""With fewer held-out photos, a gain would be luck, so search stays as it is."""
_HELD_OUT_EVERY, _MOST_HELD_OUT = 8, 500
_NEW_WORD_COUNT, _STEPS_FOR_A_NEW_WORD = 2, 80
_PASSES, _BATCH = 4, 64
_MOST_KEYWORDS = 300


class Scores(NamedTuple):
    cider: float
    recall: float


class Finetuning:
    """`heads`, `grounding` and `manifest` are those of `weights` until an `adapt_` method changes them."""

    def __init__(
        self, photos: list[Photo], weights: Path, work: Path, backbone_dir: Path | None, device: torch.device
    ) -> None:
        if len(photos) < LEAST_PHOTOS:
            raise InputError(f"Fine-tuning needs {LEAST_PHOTOS} captioned photos or more, not {len(photos)}.")
        self.manifest, self.heads = Manifest.load(weights), Heads.load(weights).to(device)
        self.grounding, self._device = Grounding.load(weights), device
        order = torch.randperm(len(photos), generator=torch.Generator().manual_seed(0)).tolist()
        cut = min(len(photos) // _HELD_OUT_EVERY, _MOST_HELD_OUT)
        self.held_out, self._training = [photos[n] for n in order[:cut]], [photos[n] for n in order[cut:]]

        stage = Stage.at(
            work, "finetune", 0, model_ids.caption_id(weights), model_ids.search_id(weights), device.type
        )
        self._stage = stage.then("adapt", photos_key(self._training), captions_of(self._training))
        reader = SceneReader(
            self.heads.detector, self.heads.regions, self.heads.relations, self.manifest.object_floor
        )
        self._encoder = Encoder(backbone_on(device, backbone_dir, work), reader, stage)
        tables = NameTables.load(names_folder(weights))
        self.new_words = self._add_words(tables)
        self._maker = ExampleMaker(
            self._encoder,
            tables,
            Vocabulary(self.manifest.words),
            self.manifest.classes,
            self.manifest.name_nodes,
            as_written=True,
        )
        self._captioned, self._gallery = (
            HeldOut(self.held_out, self._maker),
            self._encoder.gallery(self.held_out),
        )

    @property
    def _branches(self) -> tuple[Captioner, Captioner]:
        return self.heads.caption_semantic, self.heads.caption_spatial

    def _add_words(self, tables: NameTables) -> list[str]:
        theirs = Vocabulary.from_captions(captions_of(self._training), _NEW_WORD_COUNT)
        if new := sorted(set(theirs.words) - set(self.manifest.words)):
            self.manifest = replace(self.manifest, words=self.manifest.words + new)
            for branch in self._branches:
                branch.decoder.add_words(len(new), like=UNKNOWN)
            vectors = first_word_vectors(new, self._encoder.backbone.texts, tables.mean_name)
            self.grounding = self.grounding.with_words(vectors.numpy(force=True))
        return new

    def _vsrn(self) -> Vsrn:
        vsrn = Vsrn(len(self.manifest.classes), self.heads.search_picture.parts)
        vsrn.picture, vsrn.text = self.heads.search_picture, self.heads.search_text
        return vsrn.eval()

    @torch.no_grad()
    def _vectors(self, vsrn: Vsrn) -> tuple[torch.Tensor, torch.Tensor]:
        return self.heads.hubness(vsrn.pictures(self._gallery.scenes)), vsrn.texts(self._gallery.texts)

    def scores(self) -> Scores:
        """Scores the present heads on the held-out photos."""
        ciders = self._captioned.scores(
            torch_writer(self._branches, self.manifest, self.grounding, self._maker.tables)
        )
        ranks = self._gallery.ranks(*self._vectors(self._vsrn()))
        return Scores(float(ciders.mean()), 100 * float((ranks == 1).float().mean()))

    def adapt_captions(self) -> None:
        examples = self._maker.of_photos(self._training, 1, self._stage)
        reward = Reward(self._training, examples, self._maker, self.manifest.classes, charge=0)
        steps = max(20, _PASSES * len(examples.tokens) // _BATCH)
        recipe = Schedule(max(steps, _STEPS_FOR_A_NEW_WORD), _BATCH, rate=1.5e-3)
        tuning = TuningRecipe(steps, 32, rate=2e-4, decay=0.0, muon=False)

        def adapt(branch: Captioner, name: str) -> None:
            first, second = self._stage.then(f"captions-{name}"), self._stage.then(f"tuning-{name}")
            first.network(
                lambda: branch, lambda one: train_captioner(one, [(examples, 1)], recipe, first), self._device
            )
            second.network(
                lambda: branch.requires_grad_(True),
                lambda one: tune_captioner(one, examples, reward, tuning, second),
                self._device,
            )

        for name, branch in zip(BRANCHES, self._branches, strict=True):
            adapt(branch, name)
        self.manifest = replace(self.manifest, house_style=True)

    def adapt_search(self) -> bool:
        """Returns False, and leaves search and its id alone, unless held-out photos are then found better."""
        if len(self.held_out) < LEAST_TO_JUDGE_SEARCH:
            return False
        before, stage, gallery = self._vsrn(), self._stage.then("search"), self._gallery
        pairs = SearchPairs.of(self._training, [], min(_MOST_KEYWORDS, len(self._training)), self._encoder)
        batch = min(256, len(pairs.words))
        recipe = SearchRecipe(max(5, _PASSES * len(pairs.words) // batch), batch, 2e-4, muon=False)
        after = stage.network(
            lambda: copy.deepcopy(before), lambda vsrn: fit_search(vsrn, pairs, recipe, stage), self._device
        )
        pictures, texts = self._vectors(after)
        ranks = gallery.ranks(pictures, texts), gallery.ranks(*self._vectors(before))
        if mean_reciprocal_rank(ranks[:1]) <= mean_reciprocal_rank(ranks[1:]):
            return False
        self.heads.search_picture, self.heads.search_text = after.picture, after.text
        floor = search_floor((texts * pictures[gallery.photo_of]).sum(1))
        self.manifest = replace(self.manifest, search_floor=min(floor, self.manifest.search_floor))
        return True
