"""GCN-LSTM's relation classifier (Yao et al. 2018, section 3.1).

For each ordered pair, the subject's, the object's and the union box's features are embedded,
concatenated, and classified into "none" (class 0) or a predicate.

Departure: it also reads both names and the pair's geometry, because most labelled triples come
without a photo. For those, `patches` is None.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID
from scenewise_models.networks.boxes import (
    area,
    centre_and_size,
    describe,
    intersection,
    iou,
    pool_under,
    union_box,
)


def _pair_geometry(subject: Tensor, other: Tensor) -> Tensor:
    """[..., 4] twice -> [..., 13]."""
    (subject_centre, subject_size), (other_centre, other_size) = (
        centre_and_size(subject),
        centre_and_size(other),
    )
    shared = intersection(subject, other)
    overlaps = [
        iou(subject, other),
        shared / area(subject).clamp(min=1e-6),
        shared / area(other).clamp(min=1e-6),
    ]
    return torch.cat(
        [
            torch.tanh((other_centre - subject_centre) / subject_size) * 2,
            torch.tanh((other_centre - subject_centre) / other_size) * 2,
            (other_size / subject_size).log(),
            torch.tanh(5 * (other - subject)) * 2,
            3 * torch.stack(overlaps, -1) - 1,
        ],
        -1,
    )


class RelationClassifier(nn.Module):
    none_shift: Tensor
    """Added to the logit of "none"; set on validation data."""
    impossible: Tensor
    """[names, predicates]: 1 for an action that such a subject never does. Its probability goes to "none"."""

    def __init__(self, names: int, predicates: int, width: int = 64, hidden: int = 128) -> None:
        super().__init__()
        self.visual = nn.Linear(BACKBONE_WIDTH, width, bias=False)
        self.name = nn.Embedding(names, width)
        # One linear layer over the concatenation, split so that each region is projected only once.
        self.subject, self.object = nn.Linear(2 * width + 8, hidden), nn.Linear(2 * width + 8, hidden)
        self.pair = nn.Linear(width + 13, hidden)
        self.classify = nn.Sequential(
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, 1 + predicates),
        )
        self.register_buffer("none_shift", torch.zeros(1))
        self.register_buffer("impossible", torch.zeros(names, predicates))

    def forward(self, patches: Tensor | None, boxes: Tensor, labels: Tensor) -> Tensor:
        """patches [B, GRID^2, C], boxes [B, R, 4], labels [B, R] -> logits [B, R, R, 1 + predicates]."""
        count = boxes.shape[1]
        if patches is None:
            visual = boxes.new_zeros(len(boxes), GRID * GRID, self.visual.out_features)
        else:
            visual = F.dropout(self.visual(patches), 0.3, self.training)
        each = torch.cat([pool_under(visual, boxes), self.name(labels), describe(boxes)], -1)
        subject, other = boxes[:, :, None], boxes[:, None]
        union = pool_under(visual, union_box(subject, other).flatten(1, 2)).unflatten(1, (count, count))
        pair = self.pair(torch.cat([union, _pair_geometry(subject, other)], -1))
        logits = self.classify(self.subject(each)[:, :, None] + self.object(each)[:, None] + pair)
        impossible, predicates = self.impossible[labels][:, :, None], logits[..., 1:]
        none = torch.cat([logits[..., :1] + self.none_shift, predicates - 1e4 * (1 - impossible)], -1)
        return torch.cat([none.logsumexp(-1, keepdim=True), predicates - 1e4 * impossible], -1)
