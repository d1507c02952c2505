"""The search floor, which is set on validation photos once the models are trained."""

import logging

import torch
from torch import Tensor

from scenewise_models.captioning.mentions import Mentions
from scenewise_models.data.photos import Photo

log = logging.getLogger(__name__)

_KEPT = 0.99
"""The share of right answers that lie above the floor."""


def right_names(photos: list[Photo], classes: list[str]) -> Tensor:
    """Marks the right answers to one-word queries [classes, photos], where a box and a caption agree."""
    mentions = Mentions(classes)
    shown = [{name for name, _ in one.objects} & set().union(*map(mentions, one.captions)) for one in photos]
    return torch.tensor([[name in one for one in shown] for name in classes])


def search_floor(*right_scores: Tensor) -> float:
    """Keeps nearly all right answers to each kind of query."""
    floors = [float(scores.quantile(1 - _KEPT)) for scores in right_scores if len(scores)]
    log.info("search: floors %s", ", ".join(f"{floor:.3f}" for floor in floors))
    return round(min(floors), 4)
