"""Draws batches without replacement."""

from functools import lru_cache

import torch
from torch import Tensor

from scenewise_models.training.core.workspace import Stage, stage_key


class BatchSampler:
    """Shuffles `rows` anew for each epoch. A batch depends on the step alone, so that a run can resume."""

    def __init__(self, rows: Tensor, size: int, stage: Stage) -> None:
        self._count, self._size = len(rows), size

        @lru_cache(maxsize=2)
        def shuffled(epoch: int) -> Tensor:
            seed = int(stage_key(stage.seed, stage.name, epoch), 16)
            return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))]

        self._shuffled = shuffled

    def batch(self, step: int) -> Tensor:
        first, start = divmod(step * self._size, self._count)
        epochs = range(first, first + (start + self._size - 1) // self._count + 1)
        return torch.cat([self._shuffled(epoch) for epoch in epochs])[start : start + self._size]
