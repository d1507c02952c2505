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

from scenewise_models.captioning.vocabulary import END, Vocabulary
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.networks.decoder import Decoder
from scenewise_models.networks.vsrn import WIDTH, PictureEncoder, TextEncoder, hardest_negative_loss
from scenewise_models.training.core.batch_sampler import BatchSampler
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.recipe import SearchRecipe
from scenewise_models.training.core.targets import caption_photos, pad_words
from scenewise_models.training.core.texts import Texts
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.encoder import Encoder, Gallery
from scenewise_models.training.scene.scenes import Scenes
from scenewise_models.training.search.keywords import keyword_loss, keywords

log = logging.getLogger(__name__)

_SHARPNESS = 70.0
_STRENGTHS = (0.25, 0.5, 0.75, 1.0)


class SearchPairs(NamedTuple):
    """Photos with their captions, and with the one-word queries that each answers."""

    scenes: Scenes
    texts: Texts
    photo_of: Tensor
    words: Tensor
    """Each caption as the generation loss reads it."""
    keywords: Texts
    shown: Tensor  # [photos, keywords]

    @classmethod
    def of(
        cls,
        photos: Sequence[Photo],
        classes: Sequence[str],
        keyword_count: int,
        encoder: Encoder,
        views: int = 1,
    ) -> "SearchPairs":
        captions, device = captions_of(photos), encoder.reader.device
        vocabulary, (queries, shown) = (
            Vocabulary.from_captions(captions, 5),
            keywords(photos, classes, keyword_count),
        )
        return cls(
            encoder.scenes(photos, views),
            encoder.backbone.texts(captions),
            caption_photos(photos, device),
            pad_words([[*vocabulary.encode(text), END] for text in captions]).to(device),
            encoder.backbone.texts(queries),
            shown.to(device),
        )

    def scenes_of(self, captions: Tensor) -> Scenes:
        """Returns a random view of each caption's photo."""
        views = len(self.scenes.scores) // len(self.shown)
        return self.scenes.rows(
            self.photo_of[captions] + len(self.shown) * torch.randint_like(captions, views)
        )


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
    vsrn: Vsrn, pairs: SearchPairs, held_out: Sequence[Gallery], recipe: SearchRecipe, stage: Stage
) -> None:
    sample = torch.randperm(len(pairs.photo_of), device=pairs.photo_of.device)[: 4 * recipe.batch]
    embeddings, lengths, pooled = pairs.texts.rows(sample)
    vsrn.picture.residual.standard.fit(pairs.scenes_of(sample).pooled)
    vsrn.text.residual.standard.fit(F.normalize(pooled, dim=-1))
    vsrn.text.standard.fit(embeddings[torch.arange(embeddings.shape[1]).to(lengths) < lengths[:, None]])
    fit_search(vsrn, pairs, recipe, stage)
    _choose_strengths(vsrn, held_out)


def fit_search(vsrn: Vsrn, pairs: SearchPairs, recipe: SearchRecipe, stage: Stage) -> None:
    generator = Decoder(int(pairs.words.max()) + 1, WIDTH, WIDTH).to(pairs.words.device)
    sampler = BatchSampler(torch.arange(len(pairs.words), device=pairs.words.device), recipe.batch, stage)
    short = pairs.keywords.rows(slice(None))

    def loss(step: int) -> Tensor:
        caption = sampler.batch(step)
        scenes, photo, read = pairs.scenes_of(caption), pairs.photo_of[caption], pairs.texts.rows(caption)
        (picture, reasoned), text = vsrn.picture(scenes.regions, scenes.pooled), vsrn.text(*read)
        similarity, matching = picture @ text.T, photo[:, None] == photo
        moved = 2 - F.cosine_similarity(picture, scenes.pooled) - F.cosine_similarity(text, read[-1])
        total = (
            recipe.triplet * hardest_negative_loss(similarity, matching)
            + recipe.contrastive * _contrastive_loss(similarity, matching)
            + recipe.keywords * keyword_loss(_SHARPNESS * vsrn.text(*short) @ picture.T, pairs.shown[photo].T)
            + recipe.anchor * moved.mean()
        )
        if recipe.generation:
            # An eighth of the batch is enough: matching needs many negatives, generating does not.
            memory = generator.remember(reasoned[::8, None], scenes.regions.present[::8])
            total = total + recipe.generation * generator.loss(memory, pairs.words[caption[::8]])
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
