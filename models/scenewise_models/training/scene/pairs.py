"""Batches of (scene, caption) pairs, real and synthetic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from scenewise_models.training.core.batch_sampler import BatchSampler
from scenewise_models.training.core.targets import Captions
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.scenes import Scenes
from scenewise_models.training.scene.synthetic_features import FeatureSynthesiser


class Pairs(NamedTuple):
    scenes: Scenes
    caption: Tensor  # [B]: rows of the sampler's captions
    photo: Tensor  # [B]


class Photoless(NamedTuple):
    layouts: Scenes
    synthesise: FeatureSynthesiser


@dataclass(frozen=True)
class PairSampler:
    real: Scenes
    photos: int
    photoless: Photoless | None
    captions: Captions
    """Those of the `photos` real photos first, then those of the photoless layouts."""

    def batches(self, stage: Stage, size: int, photoless_share: float = 0.0) -> Callable[[int], Pairs]:
        """Returns a function from the step to its batch."""
        photo_of = self.captions.photo_of
        with_photo, without = (
            (photo_of < self.photos).nonzero()[:, 0],
            (photo_of >= self.photos).nonzero()[:, 0],
        )
        synthetic = min(round(size * photoless_share), size - 1) if len(without) else 0
        real_sampler, photoless_sampler = (
            BatchSampler(with_photo, size - synthetic, stage),
            BatchSampler(without, synthetic, stage),
        )
        views = len(self.real.scores) // self.photos

        def batch(step: int) -> Pairs:
            caption = real_sampler.batch(step)
            scenes = self.real.rows(photo_of[caption] + self.photos * torch.randint_like(caption, views))
            if synthetic and self.photoless:
                more = photoless_sampler.batch(step)
                layouts = self.photoless.layouts.rows(photo_of[more] - self.photos)
                made = self.photoless.synthesise(layouts, self.captions.words[more])
                scenes = Scenes(*map(torch.cat, zip(scenes, made, strict=True)))
                caption = torch.cat([caption, more])
            return Pairs(scenes, caption, photo_of[caption])

        return batch
