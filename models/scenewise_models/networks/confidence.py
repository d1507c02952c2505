"""How likely a caption is to be good.

    confidence = sigmoid(w . [log P per word, log P, agreement] + b) * sigmoid(-max_k (g_k . picture + c_k))

The decoders have only seen photos, and describe a logo as fluently as a dog. The second factor is
therefore near 0 where the backbone finds the picture more like a graphic than real photos are.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH

GRAPHICS = (
    "a logo",
    "an icon",
    "a screenshot of a website",
    "a screenshot of an app",
    "a screenshot of source code",
    "a scanned document",
    "a page of text",
    "a spreadsheet",
    "a chart",
    "a diagram",
    "a blank white image",
    "a black screen",
    "a solid color background",
    "random noise",
)


class Confidence(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.good = nn.Linear(3, 1)
        self.graphic = nn.Linear(BACKBONE_WIDTH, len(GRAPHICS))

    def forward(self, features: Tensor, pooled: Tensor) -> Tensor:
        """features [N, 3] of N captions, and their pictures' pooled vectors [N, BACKBONE_WIDTH] -> [N]."""
        graphic = self.graphic(F.normalize(pooled, dim=-1)).amax(-1)
        return torch.sigmoid(self.good(features)[:, 0]) * torch.sigmoid(-graphic)
