"""Batches of (scene, caption) pairs, real and imagined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from scenewise_models.training.core.batch_sampler import Deck
from scenewise_models.training.core.targets import Captions
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.scenes import Scenes
from scenewise_models.training.scene.synthetic_features import Imagination


class Pairs(NamedTuple):
    scenes: Scenes
    caption: Tensor  # [B]: rows of the sampler's captions
    photo: Tensor  # [B]


class Photoless(NamedTuple):
    layouts: Scenes
    imagine: Imagination


@dataclass(frozen=True)
class PairSampler:
    real: Scenes
    photos: int
    photoless: Photoless | None
    captions: Captions
    """Those of the `photos` real photos first, then those of the photoless layouts."""

    def batches(self, stage: Stage, size: int, photoless_share: float = 0.0) -> Callable[[int], Pairs]:
        """A function from the step to its batch."""
        owner = self.captions.owner
        with_photo, without = (owner < self.photos).nonzero()[:, 0], (owner >= self.photos).nonzero()[:, 0]
        imagined = min(round(size * photoless_share), size - 1) if len(without) else 0
        real_deck, photoless_deck = Deck(with_photo, size - imagined, stage), Deck(without, imagined, stage)
        views = len(self.real.scores) // self.photos

        def batch(step: int) -> Pairs:
            caption = real_deck.deal(step)
            scenes = self.real.rows(owner[caption] + self.photos * torch.randint_like(caption, views))
            if imagined and self.photoless:
                more = photoless_deck.deal(step)
                layouts = self.photoless.layouts.rows(owner[more] - self.photos)
                made = self.photoless.imagine(layouts, self.captions.words[more])
                scenes = Scenes(*map(torch.cat, zip(scenes, made, strict=True)))
                caption = torch.cat([caption, more])
            return Pairs(scenes, caption, owner[caption])

        return batch
