"""One-word queries to train search with. Captions alone would make it worse at those than the backbone is."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from scenewise_models.captioning.vocabulary import FUNCTION_WORDS, split_words
from scenewise_models.data.photos import Photo


def keywords(photos: Sequence[Photo], classes: Sequence[str], count: int) -> tuple[list[str], Tensor]:
    """Returns the class names with the commonest content words, and the photos that have each."""
    bags = [
        {word for caption in photo.captions for word in split_words(caption)}
        | {name for name, _ in photo.objects}
        for photo in photos
    ]
    counts = Counter(word for bag in bags for word in sorted(bag - FUNCTION_WORDS))
    words = sorted({word for word, _ in counts.most_common(count)}.union(classes))
    return words, torch.tensor([[word in bag for word in words] for bag in bags])


def keyword_loss(logits: Tensor, right: Tensor) -> Tensor:
    """Cross-entropy over the pictures, shared among each word's right ones. Both are [words, pictures]."""
    counts = right.sum(1)
    each = -(logits.log_softmax(1) * right).sum(1) / counts.clamp(min=1)
    return each.sum() / (counts > 0).sum().clamp(min=1)
