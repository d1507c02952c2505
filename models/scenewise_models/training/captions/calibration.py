"""What is set on validation photos once the models are trained: the confidence, and the search floor."""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.beam import Hypothesis
from scenewise_models.captioning.mentions import Mentions
from scenewise_models.data.photos import Photo
from scenewise_models.networks.confidence import Confidence

log = logging.getLogger(__name__)

GOOD_CIDER = 70
"""From here on, a caption mostly says what people said of the photo."""
_KEPT = 0.99
"""The share of real photos that do not count as graphics, and of right answers above the floor."""
_STEEPNESS = 4.0


def fit_good(confidence: Confidence, captions: list[Hypothesis], ciders: Tensor) -> None:
    """Fits a logistic regression, with a slight pull towards zero for the sake of very small sets."""
    features = torch.tensor([one.features for one in captions], device=ciders.device)
    good = (ciders >= GOOD_CIDER).float()
    torch.nn.init.zeros_(confidence.good.weight)
    torch.nn.init.zeros_(confidence.good.bias)
    optimiser = torch.optim.LBFGS(confidence.good.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.binary_cross_entropy_with_logits(confidence.good(features)[:, 0], good, reduction="sum")
        value = value + sum(0.05 * weight.square().sum() for weight in confidence.good.parameters())
        value.backward()
        return value

    optimiser.step(loss)


@torch.no_grad()
def fit_graphic(confidence: Confidence, pictures: Tensor, graphics: Tensor) -> None:
    """Takes real photos' unit vectors, and the backbone's vectors of GRAPHICS."""
    graphics = F.normalize(graphics.float(), dim=-1)
    spread, mean = torch.std_mean(pictures @ graphics.T, dim=0)
    usual = ((pictures @ graphics.T - mean) / spread).amax(1).quantile(_KEPT)
    confidence.graphic.weight.copy_(_STEEPNESS * graphics / spread[:, None])
    confidence.graphic.bias.copy_(-_STEEPNESS * (mean / spread + usual))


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
