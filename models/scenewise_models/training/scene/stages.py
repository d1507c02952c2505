"""The first half of a run: from photos to cached scenes, training the detector and relations on the way."""

from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.backbone.source import REVISION
from scenewise_models.data.photos import Photo
from scenewise_models.data.relations import PREDICATES
from scenewise_models.networks.detector import Detector
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.networks.relation_classifier import RelationClassifier
from scenewise_models.training.core.corpus import Corpus, photos_key
from scenewise_models.training.core.features import PhotoFeatures, backbone_on, on_device
from scenewise_models.training.core.recipe import Recipe
from scenewise_models.training.core.targets import Objects
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.detection import (
    choose_object_floor,
    fit_standardisers,
    train_detector,
    train_presence,
)
from scenewise_models.training.scene.relations import relation_examples, train_relations
from scenewise_models.training.scene.scenes import SceneReader, Scenes

_MOST_OBJECTS = 48


class Perception:
    """Each property trains or computes its stage when first asked, unless the work folder has it."""

    def __init__(
        self, corpus: Corpus, recipe: Recipe, work: Path, backbone_dir: Path | None, device: torch.device
    ) -> None:
        self.corpus, self.recipe, self.device = corpus, recipe, device
        self.backbone = backbone_on(device, backbone_dir)
        self._batch = 32 if device.type == "cpu" else 512
        # Seeded alike whatever the recipe's seed, so that runs with other seeds share the backbone's output.
        self._root = Stage.at(work, "backbone", 0, REVISION, device.type)
        self._train_stage = self._root.then("photos", photos_key(corpus.train))
        seeded = Stage.at(work, "seeded", recipe.seed, self._train_stage.folder.name, corpus.classes)
        self._pooler_stage = seeded.then("regions")
        self._presence_stage = seeded.then("presence", recipe.presence)
        self._detector_stage = self._presence_stage.then("detector", recipe.detector)
        self._relations_stage = seeded.then(
            "relations", recipe.relations, corpus.relations, PREDICATES, photos_key(corpus.photoless)
        )
        self.stage = self._detector_stage.then(
            "reader", self._relations_stage.folder.name, photos_key(corpus.val)
        )
        """Stands for everything that scenes depend on."""

    @cached_property
    def _train_photos(self) -> PhotoFeatures:
        return self.backbone.photos(self.corpus.train, self._train_stage)

    def _held_out_photos(self, photos: list[Photo]) -> PhotoFeatures:
        return self.backbone.photos(photos, self._root.then("photos", photos_key(photos)))

    def _objects(self, photos: list[Photo]) -> Objects:
        return Objects.of(
            [photo.objects for photo in photos], self.corpus.classes, _MOST_OBJECTS, self.device
        )

    def _rows(self, rows: range) -> Tensor:
        return torch.arange(rows.start, rows.stop, device=self.device)

    @cached_property
    def pooler(self) -> RegionPooler:
        return self._pooler_stage.network(
            lambda: RegionPooler(len(self.corpus.classes)),
            lambda pooler: fit_standardisers(
                pooler, self._train_photos, self._rows(range(len(self.corpus.train)))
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
    def reader(self) -> SceneReader:
        val, detector = self.corpus.val, self.detector

        def choose(_: range) -> dict[str, NDArray]:
            return {
                "floor": np.array(
                    [choose_object_floor(detector, self._held_out_photos(val), self._objects(val))]
                )
            }

        floor = float(self.stage.arrays(1, 1, choose)["floor"][0])
        return SceneReader(detector, self.pooler, self.relations, floor)

    def _scenes(self, arrays: dict[str, NDArray]) -> Scenes:
        return Scenes(**on_device(arrays, self.device))

    @cached_property
    def train_scenes(self) -> Scenes:
        count, reader = len(self.corpus.train), self.reader
        views = self.recipe.scenes.views if self.backbone.augments else 1

        def read(rows: range) -> dict[str, NDArray]:
            return reader.photos(self._train_photos, self._rows(rows) % count, augment=rows.start >= count)

        return self._scenes(self.stage.then("scenes", views).arrays(views * count, self._batch, read))

    @cached_property
    def photoless_scenes(self) -> Scenes | None:
        photos, reader = self.corpus.photoless, self.reader

        def read(rows: range) -> dict[str, NDArray]:
            return reader.layouts(self._objects([photos[row] for row in rows]))

        return (
            self._scenes(self.stage.then("layouts").arrays(len(photos), self._batch, read))
            if photos
            else None
        )

    def held_out_scenes(self, photos: list[Photo]) -> Scenes:
        reader, features = self.reader, cache(lambda: self._held_out_photos(photos))

        def read(rows: range) -> dict[str, NDArray]:
            return reader.photos(features(), self._rows(rows), augment=False)

        return self._scenes(
            self.stage.then("held-out", photos_key(photos)).arrays(len(photos), self._batch, read)
        )

    def texts(self, texts: list[str]) -> dict[str, NDArray]:
        return self.backbone.texts(texts, self._root.then("texts", texts))
