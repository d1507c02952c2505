"""Training VSRN (Li et al. 2019, section 3.4): L = hardest-negative triplet loss + generation loss.

Three terms are added. A contrastive loss uses every negative in the batch, a second one does so for
one-word queries, and an anchor keeps each vector near the backbone's own, which knows far more than the
training captions do.
"""

import logging
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.networks.decoder import Decoder
from scenewise_models.networks.vsrn import WIDTH, PictureEncoder, TextEncoder, hardest_negative_loss
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.recipe import SearchRecipe
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.encoder import Gallery, Texts
from scenewise_models.training.scene.pairs import PairSampler
from scenewise_models.training.scene.scenes import Scenes
from scenewise_models.training.search.keywords import keyword_loss

log = logging.getLogger(__name__)

_SHARPNESS = 70.0
_STRENGTHS = (0.25, 0.5, 0.75, 1.0)


class Keywords(NamedTuple):
    texts: Texts
    shown: Tensor  # [photos, keywords]


class Vsrn(nn.Module):
    def __init__(self, classes: int, parts: tuple[str, ...]) -> None:
        super().__init__()
        self.picture, self.text = PictureEncoder(classes, parts), TextEncoder(parts)

    @torch.no_grad()
    def pictures(self, scenes: Scenes) -> Tensor:
        parts = (scenes.rows(slice(start, start + 2048)) for start in range(0, len(scenes.scores), 2048))
        return torch.cat([self.picture(part.regions, part.pooled)[0] for part in parts])

    @torch.no_grad()
    def texts(self, texts: Texts) -> Tensor:
        starts = range(0, len(texts.lengths), 2048)
        return torch.cat([self.text(*texts.rows(slice(start, start + 2048))) for start in starts])


def mean_reciprocal_rank(ranks: Sequence[Tensor]) -> float:
    """Each gallery counts alike. On a small set this is steadier than R@1."""
    return sum(float((1 / one).mean()) for one in ranks) / len(ranks)


def recalls(ranks: Sequence[Tensor]) -> str:
    return ", ".join(f"{100 * (one == 1).float().mean():.1f}" for one in ranks)


def _contrastive_loss(similarity: Tensor, matching: Tensor) -> Tensor:
    pair = torch.arange(len(similarity), device=similarity.device)
    logits = (_SHARPNESS * similarity).masked_fill(matching & (pair[:, None] != pair), -torch.inf)
    return (F.cross_entropy(logits, pair) + F.cross_entropy(logits.T, pair)) / 2


def train_search(
    vsrn: Vsrn,
    pairs: PairSampler,
    texts: Texts,
    keywords: Keywords,
    words: int,
    held_out: Sequence[Gallery],
    recipe: SearchRecipe,
    stage: Stage,
) -> None:
    sample = pairs.batches(stage, 4 * recipe.batch)(0)
    read = texts.rows(sample.caption)
    vsrn.picture.residual.standard.fit(sample.scenes.pooled)
    vsrn.text.residual.standard.fit(F.normalize(read.pooled, dim=-1))
    vsrn.text.standard.fit(
        read.embeddings[torch.arange(read.embeddings.shape[1]).to(read.lengths) < read.lengths[:, None]]
    )
    fit_search(vsrn, pairs, texts, keywords, words, recipe, stage)
    _choose_strengths(vsrn, held_out)


def fit_search(
    vsrn: Vsrn,
    pairs: PairSampler,
    texts: Texts,
    keywords: Keywords,
    words: int,
    recipe: SearchRecipe,
    stage: Stage,
) -> None:
    generator = Decoder(words, WIDTH, WIDTH).to(texts.embeddings.device)
    batch = pairs.batches(stage, recipe.batch)
    short = keywords.texts.rows(slice(None))
    short = short._replace(embeddings=short.embeddings[:, : int(short.lengths.max())])

    def loss(step: int) -> Tensor:
        scenes, caption, photo = batch(step)
        read = texts.rows(caption)
        (picture, reasoned), text = vsrn.picture(scenes.regions, scenes.pooled), vsrn.text(*read)
        similarity, matching = picture @ text.T, photo[:, None] == photo
        moved = 2 - F.cosine_similarity(picture, scenes.pooled) - F.cosine_similarity(text, read.pooled)
        total = (
            recipe.triplet * hardest_negative_loss(similarity, matching)
            + recipe.contrastive * _contrastive_loss(similarity, matching)
            + recipe.keywords
            * keyword_loss(_SHARPNESS * vsrn.text(*short) @ picture.T, keywords.shown[photo].T)
            + recipe.anchor * moved.mean()
        )
        if recipe.generation:
            # An eighth of the batch is enough: matching needs many negatives, generating does not.
            memory = generator.remember(reasoned[::8, None], scenes.regions.present[::8])
            total = total + recipe.generation * generator.loss(memory, pairs.captions.words[caption[::8]])
        return total

    fit(nn.ModuleList([vsrn, generator]), loss, recipe, stage)


def _choose_strengths(vsrn: Vsrn, held_out: Sequence[Gallery]) -> None:
    def set_strengths(picture: float, text: float) -> None:
        vsrn.picture.residual.strength.fill_(picture)
        vsrn.text.residual.strength.fill_(text)

    pictures, texts = {}, {}
    for strength in _STRENGTHS:
        set_strengths(strength, strength)
        pictures[strength] = [vsrn.pictures(one.scenes) for one in held_out]
        texts[strength] = [vsrn.texts(one.texts) for one in held_out]
    ranks = {
        (picture, text): list(map(Gallery.ranks, held_out, pictures[picture], texts[text]))
        for picture, text in product(_STRENGTHS, repeat=2)
    }
    best = max(ranks, key=lambda strengths: mean_reciprocal_rank(ranks[strengths]))
    set_strengths(*best)
    found = f"R@1 {recalls(ranks[best])} (backbone {recalls([one.backbone_ranks() for one in held_out])})"
    log.info("search: strengths %s, held-out %s, MRR %.4f", best, found, mean_reciprocal_rank(ranks[best]))
