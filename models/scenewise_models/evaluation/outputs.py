"""Running the served models over a split."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm.contrib.concurrent import thread_map

from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.detectors.interface import Detector
from scenewise_models.errors import InputError
from scenewise_models.evaluation.caching import CachedBackbone
from scenewise_models.evaluation.splits import Split
from scenewise_models.pictures.decoding import IMAGE_SIDE, decode
from scenewise_models.results import DetectedObject, Scene
from scenewise_models.serving.heads import ServedHeads

_FRACTIONS = (1, 1)


class Vectors(NamedTuple):
    pictures: NDArray
    captions: NDArray
    """Every photo's, in order."""
    names: NDArray
    """The detector's class names as queries."""
    queries: NDArray


@dataclass(frozen=True)
class Outputs:
    """Boxes are fractions of the picture."""

    scenes: Sequence[Scene]
    detections: Sequence[Sequence[DetectedObject]]
    """All that the detector gives, where a scene lists only the surest."""
    vectors: Vectors
    backbone_vectors: Vectors


def run_models(
    split: Split, backbone: CachedBackbone, detector: Detector, heads: ServedHeads, workers: int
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
        embeddings, lengths, pooled = backbone.text(text)
        return heads.text_vectors(embeddings, lengths, pooled), pooled

    groups = captions_of(split.photos), heads.manifest.classes, [query.text for query in split.queries]
    progress = {"max_workers": workers, "mininterval": 2}
    scenes, detections, pictures = zip(
        *thread_map(look, split.photos, desc="Photos", **progress), strict=True
    )
    ours, backbones = zip(*thread_map(read, list(chain(*groups)), desc="Texts", **progress), strict=True)

    def by_group(texts: Sequence[NDArray]) -> list[NDArray]:
        return np.split(np.concatenate(texts), np.cumsum([len(group) for group in groups[:-1]]))

    return Outputs(
        scenes,
        detections,
        Vectors(np.stack([scene.vector for scene in scenes]), *by_group(ours)),
        Vectors(np.concatenate(pictures), *by_group(backbones)),
    )
