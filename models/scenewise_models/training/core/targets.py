"""Photos' labels as padded tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenewise_models.captioning.beam import BeamOptions
from scenewise_models.captioning.vocabulary import END, Vocabulary
from scenewise_models.data.photos import Box, Photo
from scenewise_models.networks.boxes import area
from scenewise_models.networks.decoder import PADDING

CAPTION_LENGTH = BeamOptions.max_words + 1
_MOST_OBJECTS = 48


class Objects(NamedTuple):
    boxes: Tensor  # [N, most, 4]; padding is all zero
    labels: Tensor  # [N, most]

    @classmethod
    def of(
        cls,
        scenes: Sequence[Sequence[tuple[str, Box]]],
        names: Sequence[str],
        most: int,
        device: torch.device,
    ) -> "Objects":
        label_of = {name: label for label, name in enumerate(names)}
        boxes, labels = np.zeros((len(scenes), most, 4), np.float32), np.zeros((len(scenes), most), np.int64)
        for row, objects in enumerate(scenes):
            for place, (name, box) in enumerate(objects[:most]):
                boxes[row, place], labels[row, place] = box, label_of[name]
        return cls(torch.from_numpy(boxes).to(device).clamp(0, 1), torch.from_numpy(labels).to(device))

    @classmethod
    def of_photos(cls, photos: Sequence[Photo], names: Sequence[str], device: torch.device) -> "Objects":
        return cls.of([photo.objects for photo in photos], names, _MOST_OBJECTS, device)

    @property
    def present(self) -> Tensor:
        return area(self.boxes) > 0


class Captions(NamedTuple):
    """Every caption of a list of photos, in order."""

    words: Tensor  # [captions, CAPTION_LENGTH], ending in END unless cut short
    photo_of: Tensor  # [captions]: the photo's row
    of_photo: Tensor  # [photos, most]: caption rows, or PADDING

    @classmethod
    def of(cls, photos: Sequence[Photo], vocabulary: Vocabulary, device: torch.device) -> "Captions":
        counts = torch.tensor([len(photo.captions) for photo in photos])
        places = torch.arange(int(counts.max()))
        of_photo = torch.where(
            places < counts[:, None], (counts.cumsum(0) - counts)[:, None] + places, PADDING
        )
        words = pad_words([[*vocabulary.encode(text), END] for photo in photos for text in photo.captions])
        return cls(words.to(device), torch.repeat_interleave(counts).to(device), of_photo.to(device))

    def references(self) -> Tensor:
        """Returns each photo's captions [photos, most, CAPTION_LENGTH]."""
        return self.words[self.of_photo].masked_fill(self.of_photo[..., None] == PADDING, PADDING)


def pad_words(captions: Sequence[Sequence[int]]) -> Tensor:
    padded = np.full((len(captions), CAPTION_LENGTH), PADDING, np.int64)
    for row, words in zip(padded, captions, strict=True):
        row[: len(words)] = words[:CAPTION_LENGTH]
    return torch.from_numpy(padded)
