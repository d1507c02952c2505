"""VSRN's two encoders (Li et al. 2019, sections 3.1 to 3.4).

Picture: regions -> four affinity GCNs -> V* -> a GRU, in order of confidence -> its last state.
Text: the backbone's word embeddings -> a bidirectional GRU -> its two last states.

Departure: each GRU's output is a residual on the backbone's pooled vector, beside a linear adapter,
and both start at zero. The backbone alone beats the published VSRN, so training starts from it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.networks.affinity_gcn import AffinityGcn
from scenewise_models.networks.boxes import take
from scenewise_models.networks.regions import RegionEncoder
from scenewise_models.networks.standardiser import Standardiser
from scenewise_models.scene.regions import Regions

WIDTH = 128
PARTS = ("adapter", "regions", "gcn", "gru")
"""What can be switched off. Without `gru`, regions are averaged and the text has only its adapter."""


def _last_state(gru: nn.GRU, sequence: Tensor, lengths: Tensor) -> Tensor:
    return take(gru(sequence)[0], lengths[:, None] - 1)[:, 0]


class Residual(nn.Module):
    """normalise(pooled + strength (adapter(pooled) + W reasoned)), on the unit pooled vector."""

    strength: Tensor
    """1 in training, then set on validation data: less keeps more of what the backbone knows."""

    def __init__(self, reasoned_width: int) -> None:
        super().__init__()
        self.standard = Standardiser()
        self.dropout = nn.Dropout(0.1)
        self.adapter = nn.Linear(BACKBONE_WIDTH, BACKBONE_WIDTH)
        self.reasoned = nn.Linear(reasoned_width, BACKBONE_WIDTH, bias=False)
        self.register_buffer("strength", torch.ones(1))
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def forward(self, pooled: Tensor, reasoned: Tensor | None, adapt: bool) -> Tensor:
        unit = F.normalize(pooled, dim=-1)
        change = self.adapter(self.dropout(self.standard(unit))) / 8 if adapt else torch.zeros_like(unit)
        if reasoned is not None:
            change = change + self.reasoned(self.dropout(reasoned))
        return F.normalize(unit + self.strength * change / BACKBONE_WIDTH**0.5, dim=-1)


class PictureEncoder(nn.Module):
    def __init__(self, classes: int, parts: tuple[str, ...] = PARTS) -> None:
        super().__init__()
        self.parts = parts
        self.regions = RegionEncoder(classes, WIDTH)
        self.gcns = nn.ModuleList(AffinityGcn(WIDTH) for _ in range(4))
        self.gru = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.residual = Residual(WIDTH)

    def forward(self, regions: Regions, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the unit vector [B, BACKBONE_WIDTH], and V* [B, R, WIDTH] for the generation loss."""
        v, present = F.layer_norm(self.regions(regions), (WIDTH,)), regions.present
        if "gcn" in self.parts:
            for gcn in self.gcns:
                # Normalised between layers: four stacked cubic terms would otherwise overflow.
                v = F.layer_norm(gcn(v, present), (WIDTH,))
        if "gru" in self.parts:
            reasoned = _last_state(self.gru, v, present.sum(1))
        else:
            reasoned = (v * present[..., None]).sum(1) / present.sum(1, keepdim=True)
        return self.residual(
            pooled, reasoned if "regions" in self.parts else None, "adapter" in self.parts
        ), v


class TextEncoder(nn.Module):
    def __init__(self, parts: tuple[str, ...] = PARTS) -> None:
        super().__init__()
        self.parts = parts
        self.standard = Standardiser()
        self.embed = nn.Linear(BACKBONE_WIDTH, WIDTH)
        self.forwards = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.backwards = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.residual = Residual(2 * WIDTH)

    def forward(self, embeddings: Tensor, lengths: Tensor, pooled: Tensor) -> Tensor:
        """embeddings [B, T, BACKBONE_WIDTH], of which the first `lengths` [B] are real -> unit vectors."""
        reasoned = None
        if "gru" in self.parts:
            tokens = self.embed(self.standard(embeddings))
            reverse = (
                lengths[:, None] - 1 - torch.arange(embeddings.shape[1], device=embeddings.device)
            ).clamp(min=0)
            ahead = _last_state(self.forwards, tokens, lengths)
            behind = _last_state(self.backwards, take(tokens, reverse), lengths)
            reasoned = torch.cat([ahead, behind], -1)
        return self.residual(pooled, reasoned, "adapter" in self.parts)


def hardest_negative_loss(similarity: Tensor, matching: Tensor, margin: float = 0.2) -> Tensor:
    """[margin - S(I, T) + S(I, T^)]+ + [margin - S(I, T) + S(I^, T)]+, averaged over the pairs.

    `similarity` is [pictures, texts] with the pairs on its diagonal. `matching` marks every cell
    whose picture and text belong together, so that none of them serves as a negative.
    """
    right, wrong = similarity.diagonal(), similarity.masked_fill(matching, -torch.inf)
    return (F.relu(margin - right + wrong.amax(1)) + F.relu(margin - right + wrong.amax(0))).mean()
