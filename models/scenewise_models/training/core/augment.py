"""Random zooms, shifts, flips and colour changes, on a whole batch at once."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.networks.boxes import area

_UNWARPED_SHARE = 0.2


class Warp(NamedTuple):
    """The output's point p in [-1, 1]^2 shows the photo's point `scale * p + shift`."""

    scale: Tensor  # [B, 2]; a negative x flips
    shift: Tensor  # [B, 2]

    @classmethod
    def random(cls, count: int, window: tuple[float, float], device: torch.device) -> "Warp":
        """`window` bounds the side of what is shown, as a share of the photo's. Above 1 adds a border."""
        side = torch.empty(count, 1, device=device).uniform_(*window)
        side = (side * torch.empty(count, 2, device=device).uniform_(0.9, 1.1)).clamp(max=window[1])
        side = torch.where(torch.rand(count, 1, device=device) < _UNWARPED_SHARE, 1.0, side)
        shift = (2 * torch.rand_like(side) - 1) * (1 - side).abs()
        side[:, 0] *= torch.where(torch.rand(count, device=device) < 0.5, -1, 1)
        return cls(side, shift)

    def pictures(self, pixels: Tensor) -> Tensor:
        """Takes and returns uint8 pixels [B, H, W, 3]."""
        centred = pixels.permute(0, 3, 1, 2).float() - 127.5
        matrix = torch.cat([self.scale.diag_embed(), self.shift[..., None]], -1)
        grid = F.affine_grid(matrix, list(centred.shape), align_corners=False)
        return _to_bytes(
            F.grid_sample(centred, grid, "bicubic", align_corners=False).permute(0, 2, 3, 1) + 127.5
        )

    def boxes(self, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes [B, N, 4] as the output shows them, and the share of each that is still in view."""
        corners = (2 * boxes.unflatten(-1, (2, 2)) - 1 - self.shift[:, None, None]) / self.scale[
            :, None, None
        ]
        moved = (torch.cat([corners.amin(-2), corners.amax(-2)], -1) + 1) / 2
        shown = moved.clamp(0, 1)
        return shown, area(shown) / area(moved).clamp(min=1e-9)


def recolour(pixels: Tensor) -> Tensor:
    brightness, contrast, saturation = torch.empty(3, len(pixels), 1, 1, 1, device=pixels.device).uniform_(
        0.75, 1.25
    )
    colours = pixels.float()
    grey = colours.mean(-1, keepdim=True)
    return _to_bytes(((grey + saturation * (colours - grey) - 127.5) * contrast + 127.5) * brightness)


def jitter(boxes: Tensor, spread: float = 0.05) -> Tensor:
    """Moves each side by about `spread` of the box's size, as a detector would."""
    size = boxes[..., 2:] - boxes[..., :2]
    return (boxes + spread * torch.randn_like(boxes) * torch.cat([size, size], -1)).clamp(0, 1)


def _to_bytes(colours: Tensor) -> Tensor:
    return colours.round().clamp(0, 255).byte()
