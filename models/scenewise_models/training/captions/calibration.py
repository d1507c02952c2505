"""Fits the weights that say whether a phrase is true, to captions of validation pictures that a model graded.

`graded.tsv` holds a picture's path under the data folder, a caption with "|" between its phrases, and how
many of the phrases, from the first, are true. The present decoders are fed each caption, so the grades
serve any retraining.
"""

import logging
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.beam import Hypothesis
from scenewise_models.captioning.claims import PhraseFeatures
from scenewise_models.captioning.writer import CaptionWriter
from scenewise_models.data.photos import Photo
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.training.captions.examples import ExampleMaker
from scenewise_models.training.captions.pointers import Pointers, spans
from scenewise_models.training.captions.validation import HeldOut
from scenewise_models.training.core.corpus import GradedCaption

log = logging.getLogger(__name__)

LEAST_GRADED = 100


def fit_claims(
    writer: CaptionWriter, maker: ExampleMaker, graded: Sequence[GradedCaption]
) -> list[list[float]]:
    """With too few graded pictures in the data folder, the shipped weights are kept."""
    if len(graded) < LEAST_GRADED:
        log.warning("The data folder lacks the graded pictures, so the confidence keeps its shipped weights.")
        return Manifest.load(SHIPPED_WEIGHTS).claim_weights
    features, true, is_first = graded_phrases(writer, maker, graded)
    return [logistic_regression(features[rows], true[rows]).tolist() for rows in (is_first, ~is_first)]


def graded_phrases(
    writer: CaptionWriter, maker: ExampleMaker, graded: Sequence[GradedCaption]
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the features of each phrase up to the first false one, its truth, and if it is the first."""
    paths = list(dict.fromkeys(one.path for one in graded))
    held_out = HeldOut([Photo(number, path, []) for number, path in enumerate(paths)], maker)
    pictures = [
        (memories, trust, row, found[row])
        for scenes, found in held_out.batches
        for memories, trust in [(writer.search.remember(scenes, found), writer.search.trust(scenes, found))]
        for row in range(len(found))
    ]
    pointers = Pointers(maker.vocabulary, maker.tables.lexicon, as_written=True)
    features, true, is_first = list[PhraseFeatures](), list[bool](), list[bool]()
    for one in graded:
        memories, trust, row, found = pictures[paths.index(one.path)]
        phrases = [spans(phrase, maker.tables.lexicon) for phrase in one.phrases[: one.true + 1]]
        names = [name.name for name in found.names]
        so_far = [pointers.tokens(caption, names)[0] for caption in accumulate(phrases)]
        probabilities, _ = writer.search.follow(memories, trust, writer.manifest.alpha, row, so_far[-1])
        totals = 0.0, *np.log(probabilities.clip(1e-3)).cumsum().tolist()
        claims = writer.claims.about(found, trust[row])
        features += claims.features(Hypothesis(tuple(so_far[-1]), totals), list(map(len, so_far)))
        true += [place < one.true for place in range(len(phrases))]
        is_first += [not place for place in range(len(phrases))]
    return torch.tensor(features).double(), torch.tensor(true).double(), torch.tensor(is_first)


def logistic_regression(features: Tensor, true: Tensor) -> Tensor:
    """Each weight has a slight pull towards zero, in proportion to the spread of its feature."""
    weights, spread = torch.zeros_like(features[0], requires_grad=True), features.std(0)
    optimiser = torch.optim.LBFGS([weights], max_iter=500, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.binary_cross_entropy_with_logits(features @ weights, true, reduction="sum")
        value = value + (weights * spread).square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return weights.detach()
