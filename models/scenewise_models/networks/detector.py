"""The `fast` detector: a dense head on the backbone's patch tokens.

The papers run a Faster R-CNN of their own. This head reuses the one backbone pass instead. It reads
tokens from three depths, mixes them, doubles the grid, and gives a box and class scores for each cell.
A class that the pooled vector does not see in the picture is marked down in every cell.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID, TOKEN_WIDTH
from scenewise_models.networks.boxes import iou, survivors, take
from scenewise_models.networks.standardiser import Standardiser
from scenewise_models.scene.regions import Detections

CELLS = 2 * GRID
_CANDIDATES, _DETECTIONS, _SAME_OBJECT_IOU = 200, 100, 0.55
_PICTURE_WEIGHT = 0.6


def cell_centres(device: torch.device) -> Tensor:
    """Returns each cell's x and y [CELLS^2, 2]."""
    along = (torch.arange(CELLS, device=device) + 0.5) / CELLS
    return torch.stack([along.repeat(CELLS), along[:, None].expand(-1, CELLS).flatten()], -1)


class _Block(nn.Module):
    """Residual steps on a square grid [B, side^2, width]: depthwise convolution, optional attention, MLP."""

    def __init__(self, width: int, side: int, heads: int) -> None:
        super().__init__()
        self.side, self.heads = side, heads
        self.neighbours = nn.Conv2d(width, width, 3, padding=1, groups=width)
        if heads:
            self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.attended = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.neighbours(x.transpose(1, 2).unflatten(2, (self.side, self.side))).flatten(2).transpose(
            1, 2
        )
        if self.heads:
            q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            x = x + self.attended(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Detector(nn.Module):
    def __init__(self, classes: int, width: int = 192, depth: int = 2) -> None:
        super().__init__()
        self.classes, fine = classes, width // 2
        self.standard_tokens, self.standard_pooled = Standardiser(TOKEN_WIDTH), Standardiser()
        self.embed = nn.Linear(TOKEN_WIDTH, width)
        self.position = nn.Parameter(0.1 * torch.randn(GRID * GRID, width))
        self.coarse = nn.Sequential(
            *(_Block(width, GRID, heads=4) for _ in range(depth)), nn.LayerNorm(width)
        )
        self.split = nn.Linear(width, 4 * fine)
        self.fine = nn.Sequential(_Block(fine, CELLS, heads=0), nn.LayerNorm(fine))
        self.box = nn.Linear(fine, 4)
        self.cell_class = nn.Linear(fine, classes)
        self.cell_object = nn.Linear(fine, 1)
        self.picture_class = nn.Linear(BACKBONE_WIDTH, classes)
        nn.init.zeros_(self.box.weight)
        nn.init.constant_(self.cell_class.bias, -2.5)

    def picture_logits(self, pooled: Tensor) -> Tensor:
        """Scores whether each class is anywhere in the picture [B, classes]."""
        return self.picture_class(self.standard_pooled(F.normalize(pooled, dim=-1)))

    def cells(self, tokens: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each cell's box [B, CELLS^2, 4] and class logits [B, CELLS^2, classes]."""
        x = self.coarse(self.embed(self.standard_tokens(tokens)) + self.position)
        x = self.split(x).unflatten(2, (2, 2, -1)).unflatten(1, (GRID, GRID)).transpose(2, 3).flatten(1, 4)
        x = self.fine(x)
        anywhere = F.logsigmoid(self.picture_logits(pooled).float()).detach()
        logits = (self.cell_class(x) + self.cell_object(x)).float() + _PICTURE_WEIGHT * anywhere[:, None]
        with torch.autocast(x.device.type, enabled=False):
            shift, log_size = self.box(x.float()).chunk(2, -1)
        size = (log_size - 2).clamp(max=0.5).exp()
        centre = cell_centres(x.device) + shift * (size + 1 / CELLS) / 2
        return torch.cat([centre - size / 2, centre + size / 2], -1), logits

    def forward(self, tokens: Tensor, pooled: Tensor) -> Detections:
        boxes, logits = self.cells(tokens, pooled)
        logits, best = logits.flatten(1).topk(_CANDIDATES)
        cells = best // self.classes
        boxes, labels = take(boxes, cells).clamp(0, 1), best - cells * self.classes
        clashes = (iou(boxes[:, :, None], boxes[:, None]) > _SAME_OBJECT_IOU) & (
            labels[:, :, None] == labels[:, None]
        )
        scores, kept = (logits.sigmoid() * survivors(clashes)).topk(_DETECTIONS)
        return Detections(take(boxes, kept), scores, labels.gather(1, kept))
