"""Running the served models over a split."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm.contrib.concurrent import thread_map

from scenewise_models.data.photos import Photo, captions_of
from scenewise_models.detectors.interface import named_objects
from scenewise_models.engine import Engine
from scenewise_models.errors import InputError
from scenewise_models.evaluation.caching import CachedBackbone, CachedDetector
from scenewise_models.evaluation.splits import Split
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.results import DetectedObject, Scene
from scenewise_models.scene.regions import Detections

_FRACTIONS = (1, 1)


class Vectors(NamedTuple):
    pictures: NDArray
    captions: NDArray
    """The vectors of every photo's captions, in order."""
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


def run_models(split: Split, engine: Engine, options: EngineOptions) -> Outputs:
    """Calls the engine's stages one by one, to cache the slow ones and to score what lies between them."""
    backbone, heads, detector = (
        CachedBackbone(engine.backbone, options.cache_dir),
        engine.heads,
        engine.detector,
    )
    print(f"The backbone's outputs, 2 MB a photo, are kept in {backbone.folder}", file=sys.stderr)
    if detector.identity:
        detector = CachedDetector(
            detector, options.cache_dir, [options.runtime, engine.device, engine.precision]
        )

    def analyse(photo: Photo) -> tuple[Scene, Sequence[DetectedObject], NDArray]:
        assert photo.path
        try:
            picture = decode(photo.path.read_bytes(), engine.picture_side)
        except (OSError, InputError) as error:
            raise InputError(f"Cannot use {photo.path}: {error}") from error
        features = backbone.picture(picture.pixels)
        found = detector([picture.image], *features)
        (scene,) = heads.scenes(features, found, detector.names, [_FRACTIONS], pixels=[picture.pixels])
        real = Detections(*(field[found.scores > 0] for field in found))
        return scene, named_objects(real, detector.names, _FRACTIONS), features.pooled

    def read(text: str) -> tuple[NDArray, NDArray]:
        features = backbone.text(text)
        return heads.text_vectors(features), features.pooled

    groups = captions_of(split.photos), heads.manifest.classes, [query.text for query in split.queries]
    progress = {"max_workers": engine.workers, "mininterval": 2}
    scenes, detections, pictures = zip(
        *thread_map(analyse, split.photos, desc="Photos", **progress), strict=True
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
