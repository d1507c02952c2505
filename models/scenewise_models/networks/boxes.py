"""Box arithmetic. A box is x1, y1, x2, y2 as fractions of the picture, with y down."""

import torch
from torch import Tensor

from scenewise_models.backbone.sizes import GRID


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]).clamp(min=0) * (boxes[..., 3] - boxes[..., 1]).clamp(min=0)


def intersection(a: Tensor, b: Tensor) -> Tensor:
    # An axis at a time: broadcasting over a last axis of two is slow in ONNX Runtime.
    width, height = (
        torch.minimum(a[..., axis + 2], b[..., axis + 2]) - torch.maximum(a[..., axis], b[..., axis])
        for axis in (0, 1)
    )
    return width.clamp(min=0) * height.clamp(min=0)


def union_box(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:])], -1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """The two sets of boxes broadcast against each other."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared).clamp(min=1e-7)


def generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    hull = area(union_box(a, b)).clamp(min=1e-7)
    return iou(a, b) - 1 + (area(a) + area(b) - intersection(a, b)) / hull


def centre_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3)


def describe(boxes: Tensor) -> Tensor:
    """[..., 4] -> [..., 8]: corners, size and log size, each spread around zero."""
    _, size = centre_and_size(boxes)
    return torch.cat([4 * boxes - 2, 4 * size - 1, size.log() + 1.5], -1)


def pool_under(tokens: Tensor, boxes: Tensor) -> Tensor:
    """Tokens [B, GRID^2, C] averaged under boxes [B, N, 4], weighted by coverage -> [B, N, C]."""
    starts = torch.arange(GRID, device=boxes.device, dtype=boxes.dtype) / GRID
    covered = torch.minimum(boxes[..., 2:, None], starts + 1 / GRID) - torch.maximum(
        boxes[..., :2, None], starts
    )
    covered = covered.clamp(min=0)
    covered = covered / covered.sum(-1, keepdim=True).clamp(min=1e-6)
    return (covered[..., 1, :, None] * covered[..., 0, None, :]).flatten(-2) @ tokens


def survivors(clashes: Tensor, rounds: int = 3) -> Tensor:
    """Does non-maximum suppression by matrix products (Cluster-NMS), which batch and export.

    `clashes` [B, N, N] marks pairs that cannot both stay, among boxes sorted best first. Returns
    1 or 0 for each box [B, N]. It equals the greedy algorithm for chains of up to `rounds` clashes.
    """
    beats = clashes.float().triu(1)
    alive = torch.ones_like(beats[:, :1])
    for _ in range(rounds):
        alive = (alive @ beats < 0.5).float()
    return alive[:, 0]


def take(values: Tensor, places: Tensor) -> Tensor:
    """values [B, N, C], places [B, K] -> [B, K, C]."""
    return values.gather(1, places[..., None].expand(-1, -1, values.shape[-1]))
