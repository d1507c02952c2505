"""Filling the hubness correction's bank, and choosing its weight."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from scenewise_models.networks.hubness import Hubness
from scenewise_models.training.core.texts import Texts
from scenewise_models.training.scene.encoder import Gallery
from scenewise_models.training.search.optimisation import Vsrn, mean_reciprocal_rank, recalls

log = logging.getLogger(__name__)

_WEIGHTS = (0.0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)


@torch.no_grad()
def fit_hubness(hubness: Hubness, vsrn: Vsrn, texts: Texts, held_out: Sequence[Gallery]) -> None:
    captions = vsrn.texts(texts)
    captions = captions[torch.linspace(0, len(captions) - 1, hubness.bank.out_features).round().long()]
    leading = torch.linalg.eigh(captions.T @ captions).eigenvectors[:, -hubness.components.out_features :]
    hubness.components.weight.copy_(leading.T)
    hubness.bank.weight.copy_(captions @ leading)

    vectors = [(one, vsrn.pictures(one.scenes), vsrn.texts(one.texts)) for one in held_out]
    # Training photos would overstate it: the bank holds their own captions.
    hubness.mean += hubness.measure(vectors[0][1]).mean()
    mean_text = captions.mean(0)

    def ranks(weight: float) -> list[Tensor]:
        hubness.direction.copy_(weight * mean_text / mean_text.square().sum())
        return [gallery.ranks(hubness(pictures), queries) for gallery, pictures, queries in vectors]

    best = max(_WEIGHTS, key=lambda weight: mean_reciprocal_rank(ranks(weight)))
    chosen = ranks(best)
    log.info(
        "hubness: weight %.1f, held-out R@1 %s, MRR %.4f", best, recalls(chosen), mean_reciprocal_rank(chosen)
    )
