"""The backbone and the slow detectors with a cache on disk.

They are most of an evaluation's time, and training leaves them alone.
"""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from safetensors.numpy import load_file

from scenewise_models.backbone.source import SHIPPED_BACKBONE
from scenewise_models.compiling.backbone import REFERENCE, REFERENCE_TEXT
from scenewise_models.compiling.cache import cache_root
from scenewise_models.detectors.interface import Detector
from scenewise_models.model_ids import fingerprint
from scenewise_models.runtime.graphs import Array, on_host
from scenewise_models.scene.regions import Detections
from scenewise_models.serving.backbone import Backbone, PictureFeatures, TextFeatures


class CachedBackbone:
    """Keeps one file for each input, in full precision so that the heads see what the server's do."""

    def __init__(self, backbone: Backbone, cache_dir: Path | None) -> None:
        self._backbone = backbone
        # The folder is named after the output for a probe, which changes with precision, settings and device.
        pixels = load_file(SHIPPED_BACKBONE / REFERENCE)["pixels"]
        probe = [
            backbone.pictures(pixels).pooled.tolist(),
            backbone.texts([REFERENCE_TEXT]).pooled.tolist(),
        ]
        self.folder = cache_root(cache_dir) / f"encodings-{backbone.precision}-{fingerprint(probe)}"

    def picture(self, pixels: NDArray[np.uint8]) -> PictureFeatures:
        """Returns a batch of one, as `text` does."""
        return PictureFeatures(
            *_kept(self.folder, "picture", pixels.tobytes(), lambda: self._backbone.pictures(pixels[None]))
        )

    def text(self, text: str) -> TextFeatures:
        def encode() -> tuple[NDArray, ...]:
            embeddings, lengths, pooled = self._backbone.texts([text])
            return embeddings[:, : lengths[0]], lengths, pooled

        return TextFeatures(*_kept(self.folder, "text", text.encode(), encode))


class CachedDetector:
    """Wraps a detector that reads the picture itself, one at a time. `setup` says how it is run."""

    def __init__(self, detector: Detector, cache_dir: Path | None, setup: object) -> None:
        self._detector = detector
        self.names, self.side, self.identity = detector.names, detector.side, detector.identity
        self.folder = cache_root(cache_dir) / f"detections-{fingerprint([self.identity, setup])}"

    def __call__(self, images: Sequence[Image], tokens: Array, pooled: NDArray[np.float32]) -> Detections:
        (image,) = images
        kind, detect = f"{image.width}x{image.height}", partial(self._detector, images, tokens, pooled)
        return Detections(*_kept(self.folder, kind, image.tobytes(), detect))


def _kept(folder: Path, kind: str, content: bytes, compute: Callable[[], tuple]) -> tuple[NDArray, ...]:
    path = folder / f"{kind}-{hashlib.sha256(content).hexdigest()[:32]}.npz"
    if path.exists():
        with np.load(path) as kept:
            return tuple(kept.values())
    folder.mkdir(parents=True, exist_ok=True)
    arrays = tuple(map(on_host, compute()))
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".partial", delete=False) as file:
        np.savez(file, *arrays)
    Path(file.name).replace(path)
    return arrays
