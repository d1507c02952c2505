"""Photos' labels as padded tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenewise_models.captioning.beam import BeamOptions
from scenewise_models.captioning.vocabulary import Vocabulary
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


def caption_photos(photos: Sequence[Photo], device: torch.device) -> Tensor:
    """Returns the photo's row for each of `captions_of(photos)`."""
    return torch.repeat_interleave(torch.tensor([len(photo.captions) for photo in photos], device=device))


def references(photos: Sequence[Photo], vocabulary: Vocabulary, ending: Sequence[int] = ()) -> Tensor:
    """Returns each photo's captions [photos, most, CAPTION_LENGTH], each followed by `ending`."""
    most = max(len(photo.captions) for photo in photos)
    rows = [
        [*vocabulary.encode(photo.captions[place]), *ending] if place < len(photo.captions) else []
        for photo in photos
        for place in range(most)
    ]
    return pad_words(rows).unflatten(0, (len(photos), most))


def pad_words(captions: Sequence[Sequence[int]]) -> Tensor:
    padded = np.full((len(captions), CAPTION_LENGTH), PADDING, np.int64)
    for row, words in zip(padded, captions, strict=True):
        row[: len(words)] = words[:CAPTION_LENGTH]
    return torch.from_numpy(padded)
