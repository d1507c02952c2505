"""Builds `Grounding`: its classes come from the detector, and its word vectors are trained."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.captioning.grounding import NAME_WEIGHT, Grounding
from scenewise_models.captioning.vocabulary import END, UNKNOWN, Vocabulary
from scenewise_models.naming.tables import Floats
from scenewise_models.networks.detector import Detector
from scenewise_models.training.captions.hallucination import word_meanings
from scenewise_models.training.core.batch_sampler import BatchSampler
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.recipe import Schedule
from scenewise_models.training.core.targets import pad_words
from scenewise_models.training.core.texts import TextCache
from scenewise_models.training.core.workspace import Stage

_MOST_RARITY = 5.0


def first_word_vectors(words: Sequence[str], texts: TextCache, mean_name: Floats) -> Tensor:
    """Returns the backbone's own centred unit vector of each word."""
    vectors = F.normalize(texts.pooled([f"a photo of {word}" for word in words]).float(), dim=-1)
    return F.normalize(vectors - vectors.new_tensor(mean_name), dim=-1)


def train_word_vectors(
    bag: nn.EmbeddingBag,
    vocabulary: Vocabulary,
    sentences: Sequence[str],
    texts: TextCache,
    mean_name: Floats,
    schedule: Schedule,
    stage: Stage,
) -> None:
    """Makes the sum of a sentence's word vectors point where the backbone's centred vector of it does."""
    targets = F.normalize(texts.pooled(sentences), dim=-1)
    mean = targets.float().mean(0)
    words = pad_words([vocabulary.encode(text) for text in sentences]).clamp(min=END).to(targets.device)
    rarity = (len(words) / words.flatten().bincount(minlength=len(vocabulary)).clamp(min=1)).log()
    start = first_word_vectors(vocabulary.words, texts, mean_name)
    bag.weight.data.copy_(start * (NAME_WEIGHT * rarity / _MOST_RARITY).clamp(0, NAME_WEIGHT)[:, None])
    bag.weight.data[: UNKNOWN + 1] = 0
    sampler = BatchSampler(torch.arange(len(words), device=words.device), schedule.batch, stage)

    def loss(step: int) -> Tensor:
        rows = sampler.batch(step)
        return 1 - F.cosine_similarity(bag(words[rows]), targets[rows] - mean).mean()

    fit(bag, loss, schedule, stage)


def grounding_of(
    detector: Detector, classes: list[str], vocabulary: Vocabulary, word_vectors: Tensor
) -> Grounding:
    standard, layer = detector.standard_pooled, detector.picture_class
    tensors = (
        layer.weight * standard.scale,
        layer.bias,
        word_meanings(classes, vocabulary).T,
        word_vectors,
        standard.mean,
    )
    return Grounding(*(one.numpy(force=True) for one in tensors))
