"""A correction for pictures that lie close to many captions, and so turn up for the wrong queries.

    hubness(v) = the mean of v's 16 largest similarities to a bank of captions - its mean over pictures
    v'         = normalise(v - max(hubness(v), -0.01) direction)

The bank keeps only the captions' leading principal components. `direction` lies along the mean text
vector, so that every query's score drops by about the same amount. The correction is then part of the
vector, and any store ranks by a plain dot product.

A chart is far from all the bank's captions only because they describe photos. Without the lower limit, it
would be raised above the photos for every query.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH

_LEAST = -0.01


class Hubness(nn.Module):
    mean: Tensor
    direction: Tensor

    def __init__(self, captions: int = 16_000, components: int = 256, neighbours: int = 16) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.components = nn.Linear(BACKBONE_WIDTH, components, bias=False)
        self.bank = nn.Linear(components, captions, bias=False)
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("direction", torch.zeros(BACKBONE_WIDTH))

    def measure(self, vectors: Tensor) -> Tensor:
        return self.bank(self.components(vectors)).topk(self.neighbours).values.mean(-1) - self.mean

    def forward(self, vectors: Tensor) -> Tensor:
        return F.normalize(
            vectors - self.measure(vectors).clamp(min=_LEAST)[:, None] * self.direction, dim=-1
        )
