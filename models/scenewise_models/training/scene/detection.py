"""Training the detector.

A true box is assigned the cells inside it that already fit it best, by score and by IoU (task-aligned
assignment, Feng et al. 2021). Their class target is that fit, so a score estimates the box's quality.
"""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.networks.boxes import centre_and_size, generalised_iou, iou
from scenewise_models.networks.detector import CELLS, Detector, cell_centres
from scenewise_models.networks.regions import RegionPooler
from scenewise_models.scene.regions import Detections
from scenewise_models.training.core.batch_sampler import BatchSampler
from scenewise_models.training.core.features import PhotoFeatures
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.precision import mixed_precision
from scenewise_models.training.core.recipe import Schedule
from scenewise_models.training.core.targets import Objects
from scenewise_models.training.core.workspace import Stage

log = logging.getLogger(__name__)

_CELLS_PER_BOX = 10
_WINDOW = (0.6, 1.35)
_RARE_BELOW = 0.04
"""Photos of a class that a smaller share of them shows are drawn more often."""


def fit_standardisers(pooler: RegionPooler | Detector, photos: PhotoFeatures, rows: Tensor) -> None:
    batches = [photos(part) for part in rows[torch.randperm(len(rows))[:512]].split(64)]
    channels = BACKBONE_WIDTH if isinstance(pooler, RegionPooler) else 0
    pooler.standard_tokens.fit(torch.cat([encoded.tokens[:, ::5, -channels:] for encoded in batches]))
    pooler.standard_pooled.fit(F.normalize(torch.cat([encoded.pooled for encoded in batches]), dim=-1))


@torch.no_grad()
def assign(boxes: Tensor, logits: Tensor, truth: Objects) -> tuple[Tensor, Tensor]:
    """Returns each cell's true box [B, cells], and its target score, which is 0 for background."""
    picture, thing = truth.present.nonzero().T
    true_boxes = truth.boxes[picture, thing]
    centre, size = centre_and_size(true_boxes)
    # A box smaller than a cell still gets the cells around its centre.
    reach = size.clamp(min=1.5 / CELLS)[:, None] / 2
    inside = ((cell_centres(boxes.device) - centre[:, None]).abs() < reach).all(-1)
    overlap = iou(true_boxes[:, None], boxes[picture]) * inside
    fit = logits[picture, :, truth.labels[picture, thing]].sigmoid().sqrt() * overlap**4
    chosen = (fit >= fit.topk(_CELLS_PER_BOX).values[:, -1:]) & (fit > 0)

    claims = boxes.new_zeros(*truth.labels.shape, boxes.shape[1])
    claims[picture, thing] = overlap * chosen
    owner = claims.max(1).indices
    chosen &= owner[picture] == thing[:, None]
    fit, overlap = fit * chosen, overlap * chosen
    claims[picture, thing] = fit / fit.amax(1, keepdim=True).clamp(min=1e-30) * overlap.amax(1, keepdim=True)
    return owner, claims.amax(1)


def _background_loss(logits: Tensor) -> Tensor:
    score = logits.sigmoid().clamp(max=1 - 1e-6)
    return -((-score).log1p() * score * score).sum()


def detection_loss(boxes: Tensor, logits: Tensor, truth: Objects) -> Tensor:
    """Adds a quality focal loss on the scores to GIoU and L1 losses on the boxes."""
    owner, quality = assign(boxes, logits, truth)
    picture, cell = (quality > 0).nonzero().T
    thing, quality = owner[picture, cell], quality[picture, cell]
    # Every score is first charged as background; the few positives then have that charge replaced.
    positive = logits[picture, cell, truth.labels[picture, thing]]
    missed = F.binary_cross_entropy_with_logits(positive, quality, reduction="none")
    scoring = (missed * (positive.sigmoid() - quality) ** 2).sum()
    scoring = scoring + _background_loss(logits) - _background_loss(positive)
    boxes, true_boxes = boxes[picture, cell], truth.boxes[picture, thing]
    placing = 1 - generalised_iou(boxes, true_boxes) + (boxes - true_boxes).abs().sum(-1)
    return (2 * scoring + 1.5 * (placing * quality).sum()) / quality.sum().clamp(min=1)


def train_presence(
    detector: Detector, photos: PhotoFeatures, truth: Objects, schedule: Schedule, stage: Stage
) -> None:
    """Fits the standardisers, and which classes the pooled vector sees, which takes seconds."""
    rows = torch.arange(len(truth.boxes), device=truth.boxes.device)
    fit_standardisers(detector, photos, rows)
    pooled = F.normalize(photos.pooled, dim=-1)
    shown = _classes_shown(truth, detector.classes)
    detector.picture_class.weight.data.zero_()
    detector.picture_class.bias.data.copy_(shown.mean(0).logit(1e-4) - 1)
    sampler = BatchSampler(rows, schedule.batch, stage)

    def loss(step: int) -> Tensor:
        batch = sampler.batch(step)
        # Noise keeps it as unsure of the training photos as it will be of new ones.
        noise = 0.7 * torch.randn_like(pooled[batch]) / detector.standard_pooled.scale
        return F.binary_cross_entropy_with_logits(
            detector.picture_class(detector.standard_pooled(pooled[batch] + noise)), shown[batch]
        )

    fit(detector.picture_class, loss, schedule, stage)


def _classes_shown(truth: Objects, classes: int) -> Tensor:
    shown = truth.boxes.new_zeros(len(truth.boxes), classes)
    return shown.scatter_add_(1, truth.labels, truth.present.float()).clamp(max=1)


def train_detector(
    detector: Detector, photos: PhotoFeatures, truth: Objects, schedule: Schedule, stage: Stage
) -> None:
    device, shown = truth.boxes.device, _classes_shown(truth, detector.classes)
    repeats = (shown * (_RARE_BELOW / shown.mean(0).clamp(min=1e-6)).sqrt()).amax(1).clamp(min=1)
    sampler = BatchSampler(torch.repeat_interleave(repeats.round().long()), schedule.batch, stage)

    def loss(step: int) -> Tensor:
        rows = sampler.batch(step)
        encoded, true_boxes = photos(rows, _WINDOW, colour=True), truth.boxes[rows]
        if encoded.warp:
            true_boxes, in_view = encoded.warp.boxes(true_boxes)
            true_boxes = true_boxes * (in_view > 0.25)[..., None]
        with mixed_precision(device):
            boxes, logits = detector.cells(encoded.tokens, encoded.pooled)
        return detection_loss(boxes, logits, Objects(true_boxes, truth.labels[rows]))

    fit(detector, loss, schedule, stage)


def _hits(found: Detections, truth: Objects) -> Tensor:
    """Marks the detections [N, detections] that are the first to find a true box, at IoU 0.5."""
    overlap = iou(found.boxes[:, :, None], truth.boxes[:, None]) * (
        found.labels[:, :, None] == truth.labels[:, None]
    )
    free, hits = truth.present, []
    for candidate in overlap.unbind(1):
        best, which = (candidate * free).max(1)
        hits.append(best >= 0.5)
        free = free & ~(F.one_hot(which, free.shape[1]).bool() & hits[-1][:, None])
    return torch.stack(hits, 1)


@torch.no_grad()
def choose_object_floor(detector: Detector, photos: PhotoFeatures, truth: Objects) -> float:
    """Returns the score with the best F0.5, since a wrong object costs users more than a missed one."""
    rows = torch.arange(len(truth.boxes), device=truth.boxes.device)
    found = Detections(
        *map(torch.cat, zip(*(detector(*photos(part)[:2]) for part in rows.split(50)), strict=True))
    )
    scores, order = found.scores.flatten().sort(descending=True)
    right = _hits(found, truth).flatten()[order].cumsum(0)
    listed, wanted = torch.arange(1, len(right) + 1, device=right.device), truth.present.sum()
    best = int((right / (listed + wanted / 4)).argmax())
    floor = max(round(float(scores[best]), 2), 0.01)
    log.info(
        "objects from score %.2f: val precision %.2f, recall %.2f",
        floor,
        right[best] / (best + 1),
        right[best] / wanted,
    )
    return floor
