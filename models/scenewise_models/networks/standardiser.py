"""Per-channel standardisation: a few of the backbone's channels are far larger than the rest."""

import torch
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH


class Standardiser(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int = BACKBONE_WIDTH) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))

    def fit(self, samples: Tensor) -> None:
        spread, mean = torch.std_mean(samples.float().flatten(0, -2), dim=0)
        self.mean.copy_(mean)
        self.scale.copy_(1 / spread.clamp(min=1e-3))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) * self.scale
