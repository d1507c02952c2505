"""Finds sampled captions that name an object which the photo lacks, on word ids, for the tuning reward."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.mentions import Mentions
from scenewise_models.captioning.vocabulary import Vocabulary
from scenewise_models.data.photos import Photo

_AMBIGUOUS = ("couple", "baby", "adult", "passenger", "orange")


def word_meanings(classes: list[str], vocabulary: Vocabulary) -> Tensor:
    """Returns [words, classes], with 1 where the word names the class or ends its name ("hot dog")."""
    mentions, meanings = Mentions(classes), torch.zeros(len(vocabulary), len(classes))
    for name, meant in mentions.classes_of.items():
        last = name.split()[-1]
        if last in mentions.classes_of and last in vocabulary.words and last not in _AMBIGUOUS:
            meanings[vocabulary.encode(last), classes.index(meant)] = 1
    return meanings


class Hallucinations:
    def __init__(
        self, photos: Sequence[Photo], classes: list[str], vocabulary: Vocabulary, device: torch.device
    ) -> None:
        # One more row than there are words, where the padding's index of -1 finds no class.
        self._meanings = F.pad(word_meanings(classes, vocabulary), (0, 0, 0, 1)).to(device)
        there = map(Mentions(classes).true_of, photos)
        self._there = torch.tensor([[name in one for name in classes] for one in there], device=device)

    def __call__(self, candidates: Tensor, photos: Tensor) -> Tensor:
        """candidates [B, S, T] for photos [B] -> [B, S]."""
        meanings = self._meanings[candidates]
        excused = (meanings * self._there[photos][:, None, None]).any(-1)
        return (meanings.any(-1) & ~excused).any(-1)
