"""Filling `Grounding` from what is already there: nothing in it is trained."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.networks.decoder import PADDING
from scenewise_models.networks.detector import Detector
from scenewise_models.networks.grounding import Grounding
from scenewise_models.training.captions.hallucination import word_meanings

_MOST_RARITY = 5.0


@torch.no_grad()
def fill_grounding(
    grounding: Grounding,
    detector: Detector,
    classes: list[str],
    vocabulary: Vocabulary,
    captions: Tensor,
    read: Callable[[Sequence[str]], Tensor],
) -> None:
    """`captions` [N, T] are the training captions' words. `read` gives the backbone's pooled vectors."""
    standard = detector.standard_pooled
    grounding.mean_picture.copy_(standard.mean)
    grounding.presence.weight.copy_(detector.picture_class.weight * standard.scale)
    grounding.presence.bias.copy_(detector.picture_class.bias)
    grounding.meanings.copy_(word_meanings(classes, vocabulary).T)

    vectors = F.normalize(read([f"a photo of {word}" for word in vocabulary.words]).float(), dim=-1)
    counts = captions[captions != PADDING].bincount(minlength=len(vocabulary)).clamp(min=1)
    vectors = (vectors - vectors.mean(0)) * (len(captions) / counts).log().clamp(0, _MOST_RARITY)[:, None]
    grounding.vectors.copy_(vectors.T)
    grounding.masses.copy_(vectors.square().sum(1))
