"""Turns photos and captions into what the caption and search models read, and keeps it in the work folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.features import CpuBackbone, GpuBackbone, on_device
from scenewise_models.training.core.targets import Objects, caption_photos
from scenewise_models.training.core.texts import Texts
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.scenes import SceneReader, Scenes


class Gallery(NamedTuple):
    """Photos, with their captions as queries."""

    scenes: Scenes
    texts: Texts
    photo_of: Tensor

    def ranks(self, pictures: Tensor, texts: Tensor) -> Tensor:
        """Returns where each query's photo comes, from 1."""
        similarity = texts @ pictures.T
        return 1 + (similarity > similarity.gather(1, self.photo_of[:, None])).sum(1)

    def backbone_ranks(self) -> Tensor:
        return self.ranks(self.scenes.pooled.float(), F.normalize(self.texts.pooled.float(), dim=-1))


@dataclass(frozen=True)
class Encoder:
    backbone: CpuBackbone | GpuBackbone
    reader: SceneReader
    stage: Stage
    """Stands for everything that the reader depends on."""

    def scenes(self, photos: Sequence[Photo], views: int = 1) -> Scenes:
        """Every view but the first is a random crop, which only a GPU can afford."""
        features, device = cache(lambda: self.backbone.photos(photos)), self.reader.device
        views = views if self.backbone.augments else 1

        def read(rows: range) -> dict[str, NDArray]:
            chosen = torch.tensor(rows, device=device) % len(photos)
            return self.reader.photos(features(), chosen, augment=rows.start >= len(photos))

        stage = self.stage.then("scenes", photos_key(photos), views)
        return Scenes(**on_device(stage.arrays(views * len(photos), self.backbone.batch, read), device))

    def layouts(self, photos: Sequence[Photo], classes: Sequence[str]) -> Scenes:
        """Returns the scenes of photos of which only the boxes are known."""

        def read(rows: range) -> dict[str, NDArray]:
            return self.reader.layouts(
                Objects.of_photos(photos[rows.start : rows.stop], classes, self.reader.device)
            )

        stage = self.stage.then("layouts", photos_key(photos))
        return Scenes(**on_device(stage.arrays(len(photos), self.backbone.batch, read), self.reader.device))

    def gallery(self, photos: Sequence[Photo]) -> Gallery:
        texts = self.backbone.texts(captions_of(photos))
        return Gallery(self.scenes(photos), texts, caption_photos(photos, self.reader.device))
