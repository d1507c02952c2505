"""Pools regions from the detections, and projects them for both papers' models.

Region 0 is the whole picture, carrying the pooled vector. The others are the best detections,
carrying the last layer's patch tokens pooled under their boxes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.networks.boxes import describe, iou, pool_under, survivors, take
from scenewise_models.networks.standardiser import Standardiser
from scenewise_models.scene.regions import Detections, Regions

REGIONS = 16
_SCORE_FLOOR, _SAME_BOX_IOU = 0.2, 0.8


class RegionPooler(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.picture_label = classes
        self.standard_tokens, self.standard_pooled = Standardiser(), Standardiser()

    def patches(self, tokens: Tensor) -> Tensor:
        """Returns the last layer's tokens, standardised."""
        return self.standard_tokens(tokens[..., -BACKBONE_WIDTH:])

    def choose(self, found: Detections) -> Detections:
        """Returns the whole picture and then the best detections, with one name for each box."""
        boxes, scores, labels = (field[:, : 2 * REGIONS] for field in found)
        scores = scores * survivors(iou(boxes[:, :, None], boxes[:, None]) > _SAME_BOX_IOU)
        scores, kept = (scores * (scores >= _SCORE_FLOOR)).topk(REGIONS - 1)
        one = torch.ones_like(scores[:, :1])
        return Detections(
            torch.cat([torch.stack([0 * one, 0 * one, one, one], -1), take(boxes, kept)], 1),
            torch.cat([one, scores], 1),
            torch.cat([torch.full_like(labels[:, :1], self.picture_label), labels.gather(1, kept)], 1),
        )

    def forward(self, patches: Tensor, pooled: Tensor, found: Detections) -> Regions:
        chosen = self.choose(found)
        whole = self.standard_pooled(F.normalize(pooled, dim=-1))[:, None]
        return Regions(torch.cat([whole, pool_under(patches, chosen.boxes[:, 1:])], 1), *chosen)


class RegionEncoder(nn.Module):
    """v_i = W_f f_i + b_f, where f_i joins the region's visual feature, name, box and score."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.visual = nn.Linear(BACKBONE_WIDTH, width)
        self.name = nn.Embedding(classes + 1, width)
        self.place = nn.Linear(9, width, bias=False)
        nn.init.normal_(self.name.weight, std=0.5)

    def forward(self, regions: Regions) -> Tensor:
        visual, name = self.visual(regions.features), self.name(regions.labels)
        if self.training:
            # So that the heads also work from another detector's boxes, and where a name is wrong.
            visual = visual * (torch.rand_like(visual[:, :1, :1]) > 0.2)
            name = name * (torch.rand_like(name[..., :1]) > 0.1)
        place = torch.cat([describe(regions.boxes) / 2, 6 * regions.scores[..., None] - 3], -1)
        return visual + name + self.place(place)
