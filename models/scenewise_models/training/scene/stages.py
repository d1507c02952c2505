"""The first half of a run: it trains the detector and the relation classifier, which give the scenes."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from scenewise_models.data.photos import Photo
from scenewise_models.data.relations import PREDICATES
from scenewise_models.networks.detector import Detector
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.training.core.corpus import Corpus, photos_key
from scenewise_models.training.core.features import PhotoFeatures, backbone_on
from scenewise_models.training.core.recipe import Recipe
from scenewise_models.training.core.targets import Objects
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.detection import (
    choose_object_floor,
    fit_standardisers,
    train_detector,
    train_presence,
)
from scenewise_models.training.scene.encoder import Encoder
from scenewise_models.training.scene.relations import relation_examples, train_relations
from scenewise_models.training.scene.scenes import SceneReader


class SceneStages:
    """Each property trains or computes its stage when first asked, unless the work folder has it."""

    def __init__(
        self, corpus: Corpus, recipe: Recipe, work: Path, backbone_dir: Path | None, device: torch.device
    ) -> None:
        self.corpus, self.recipe, self.device = corpus, recipe, device
        self._backbone = backbone_on(device, backbone_dir, work)
        seeded = Stage.at(work, "seeded", recipe.seed, device.type, photos_key(corpus.train), corpus.classes)
        self._pooler_stage = seeded.then("regions")
        self._presence_stage = seeded.then("presence", recipe.presence)
        self._detector_stage = self._presence_stage.then("detector", recipe.detector)
        self._relations_stage = seeded.then(
            "relations", recipe.relations, corpus.relations, PREDICATES, photos_key(corpus.photoless)
        )

    @cached_property
    def _train_photos(self) -> PhotoFeatures:
        return self._backbone.photos(self.corpus.train)

    def _objects(self, photos: list[Photo]) -> Objects:
        return Objects.of_photos(photos, self.corpus.classes, self.device)

    @cached_property
    def pooler(self) -> RegionPooler:
        return self._pooler_stage.network(
            lambda: RegionPooler(len(self.corpus.classes)),
            lambda pooler: fit_standardisers(
                pooler, self._train_photos, torch.arange(len(self.corpus.train), device=self.device)
            ),
            self.device,
        )

    @cached_property
    def detector(self) -> Detector:
        def build() -> Detector:
            return Detector(len(self.corpus.classes))

        def train(detector: Detector) -> None:
            inputs, first = (self._train_photos, self._objects(self.corpus.train)), self._presence_stage
            start = first.network(
                build, lambda one: train_presence(one, *inputs, self.recipe.presence, first), self.device
            )
            detector.load_state_dict(start.state_dict())
            train_detector(detector, *inputs, self.recipe.detector, self._detector_stage)

        return self._detector_stage.network(build, train, self.device)

    @cached_property
    def relations(self) -> RelationClassifier:
        corpus, stage, pooler = self.corpus, self._relations_stage, self.pooler

        def train(classifier: RelationClassifier) -> None:
            examples = relation_examples(
                list(corpus.relations.values()), corpus.names, corpus.train, corpus.photoless
            )
            train_relations(classifier, examples, self._train_photos, pooler, self.recipe.relations, stage)

        return stage.network(
            lambda: RelationClassifier(len(corpus.names), len(PREDICATES)), train, self.device
        )

    @cached_property
    def encoder(self) -> Encoder:
        val, detector = self.corpus.val, self.detector
        stage = self._detector_stage.then("reader", self._relations_stage.folder.name, photos_key(val))

        def choose(_: range) -> dict[str, NDArray]:
            floor = choose_object_floor(detector, self._backbone.photos(val), self._objects(val))
            return {"floor": np.array([floor])}

        floor = float(stage.arrays(1, 1, choose)["floor"][0])
        return Encoder(self._backbone, SceneReader(detector, self.pooler, self.relations, floor), stage)
