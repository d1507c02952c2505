"""CIDEr-D (Vedantam et al. 2015) on word ids, batched, for the training reward and for choices on val.

Reported figures come from the standard scorer instead.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.networks.decoder import PADDING
from scenewise_models.training.core.targets import pad_words, references

_BASE = 50_000
"""Above any word id; its fourth power fits in 64 bits."""
_LENGTH_SIGMA = 6.0


def _ngrams(words: Tensor) -> Tensor:
    """[..., T] -> [..., 4, T]: a number for the n-gram that starts at each place, or 0."""
    length, digits = words.shape[-1], F.pad(words - PADDING, (0, 3))
    keys = [digits[..., :length]]
    for extra in range(1, 4):
        digit = digits[..., extra : extra + length]
        keys.append((keys[-1] * _BASE + digit) * (digit > 0))
    return torch.stack(keys, -2)


def _occurrences(grams: Tensor, among: Tensor) -> Tensor:
    return (grams[..., :, None] == among[..., None, :]).sum(-1)


class Cider:
    def __init__(self, references: Tensor) -> None:
        """`references` is [photos, most, T], padded with PADDING."""
        self._references = references
        grams = _ngrams(references).flatten(1).sort().values
        first = F.pad(grams[:, 1:] != grams[:, :-1], (1, 0), value=True)
        self._known, photos_with = grams[first].unique(return_counts=True)
        self._log_photos_with = photos_with.log()
        self._log_photos = float(torch.tensor(len(references)).log())

    def _weigh(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the n-grams, their counts, their squared idf, and each order's norm."""
        grams = _ngrams(words)
        place = torch.searchsorted(self._known, grams).clamp(max=len(self._known) - 1)
        idf = (self._log_photos - self._log_photos_with[place] * (self._known[place] == grams)) * (grams > 0)
        counts = _occurrences(grams, grams)
        return grams, counts, idf**2, (counts * idf**2).sum(-1).sqrt()

    def __call__(self, candidates: Tensor, photos: Tensor) -> Tensor:
        """candidates [B, S, T] for photos [B] -> [B, S], on the scale where good captions get 1.2."""
        candidates, references = candidates[:, :, None], self._references[photos][:, None]
        grams, counts, weights, norm = self._weigh(candidates)
        reference_grams, _, _, reference_norm = self._weigh(references)
        theirs = _occurrences(grams, reference_grams)
        cosine = (torch.minimum(counts, theirs) * theirs * weights / counts).sum(-1) / (
            norm * reference_norm
        ).clamp(min=1e-9)
        length, reference_length = (candidates != PADDING).sum(-1), (references != PADDING).sum(-1)
        penalty = torch.exp(-((length - reference_length) ** 2) / (2 * _LENGTH_SIGMA**2))
        return 10 * (cosine.mean(-1) * penalty).sum(-1) / (reference_length > 0).sum(-1)


def text_ciders(captions: Sequence[str], photos: Sequence[Photo]) -> Tensor:
    """Returns the CIDEr-D of one caption for each photo, times 100."""
    vocabulary = Vocabulary.from_captions([*captions, *captions_of(photos)], min_count=1)
    written = pad_words([vocabulary.encode(text) for text in captions])
    return 100 * Cider(references(photos, vocabulary))(written[:, None], torch.arange(len(photos)))[:, 0]
