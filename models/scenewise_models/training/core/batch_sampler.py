"""Batches without replacement."""

from functools import lru_cache

import torch
from torch import Tensor

from scenewise_models.training.core.workspace import Stage, fingerprint


class Deck:
    """Deals `cards` in a new order on each pass. A hand follows from the step alone, so a run can resume."""

    def __init__(self, cards: Tensor, hand: int, stage: Stage) -> None:
        self._count, self._hand = len(cards), hand

        @lru_cache(maxsize=2)
        def shuffled(number: int) -> Tensor:
            seed = int(fingerprint(stage.seed, stage.name, number), 16)
            return cards[torch.randperm(len(cards), generator=torch.Generator().manual_seed(seed))]

        self._shuffled = shuffled

    def deal(self, step: int) -> Tensor:
        first, start = divmod(step * self._hand, self._count)
        passes = range(first, first + (start + self._hand - 1) // self._count + 1)
        return torch.cat([self._shuffled(number) for number in passes])[start : start + self._hand]
