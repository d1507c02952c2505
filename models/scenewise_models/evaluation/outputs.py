"""Running the served models over a split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tqdm.contrib.concurrent import thread_map

from scenewise_models.data.photos import Photo
from scenewise_models.detectors.interface import Detector
from scenewise_models.errors import InputError
from scenewise_models.evaluation.encodings import CachedBackbone
from scenewise_models.inference.heads import ServedHeads
from scenewise_models.pictures import IMAGE_SIDE, decode
from scenewise_models.results import DetectedObject, Scene

_FRACTIONS = (1, 1)


@dataclass(frozen=True)
class Outputs:
    """Boxes are fractions of the picture. Texts are every photo's captions, in order."""

    scenes: Sequence[Scene]
    detections: Sequence[Sequence[DetectedObject]]
    """All that the detector gives, where a scene lists only the surest."""
    backbone_pictures: NDArray
    texts: NDArray
    backbone_texts: NDArray
    names: NDArray
    """The detector's class names as queries."""


def run_models(
    photos: Sequence[Photo], backbone: CachedBackbone, detector: Detector, heads: ServedHeads, workers: int
) -> Outputs:
    def look(photo: Photo) -> tuple[Scene, Sequence[DetectedObject], NDArray]:
        assert photo.path
        try:
            picture = decode(photo.path.read_bytes(), max(IMAGE_SIDE, detector.side))
        except (OSError, InputError) as error:
            raise InputError(f"Cannot use {photo.path}: {error}") from error
        tokens, pooled = backbone.picture(picture.pixels)
        found = detector([picture.image], tokens, pooled)
        (scene,) = heads.scenes(tokens, pooled, found, [_FRACTIONS])
        return scene, found.objects(0, found.scores[0] > 0, _FRACTIONS), pooled

    def read(text: str) -> tuple[NDArray, NDArray]:
        states, lengths, pooled = backbone.text(text)
        return heads.text_vectors(states, lengths, pooled), pooled

    captions = [caption for photo in photos for caption in photo.captions]
    progress = {"max_workers": workers, "mininterval": 2}
    scenes, detections, pictures = zip(*thread_map(look, photos, desc="Photos", **progress), strict=True)
    texts, backbone_texts = zip(*thread_map(read, captions, desc="Captions", **progress), strict=True)
    names = [read(name)[0] for name in heads.manifest.classes]
    return Outputs(scenes, detections, *map(np.concatenate, (pictures, texts, backbone_texts, names)))
