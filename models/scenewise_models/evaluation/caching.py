"""The backbone and the slow detectors with a cache on disk.

They are most of an evaluation's time, and training leaves them alone.
"""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from safetensors.numpy import load_file

from scenewise_models.backbone import shipped
from scenewise_models.compiling.cache import cached_form
from scenewise_models.detectors.interface import Detections, Detector
from scenewise_models.model_ids import fingerprint
from scenewise_models.runtime.graphs import Resident, on_host
from scenewise_models.serving.backbone import Backbone


class CachedBackbone:
    """Keeps one file for each input, in full precision so that the heads see what the server's do."""

    def __init__(self, backbone: Backbone, cache_dir: Path | None) -> None:
        self._backbone = backbone
        # Named after what the backbone gives for a probe, which follows its form, settings and device alike.
        pixels = load_file(shipped.SHIPPED / shipped.REFERENCE)["pixels"]
        probe = [
            backbone.pictures(pixels).pooled.tolist(),
            backbone.texts([shipped.REFERENCE_TEXT]).pooled.tolist(),
        ]
        self.folder = cached_form(
            cache_dir, f"encodings-{backbone.precision}-{fingerprint(probe)}", lambda _: None
        )

    def picture(self, pixels: NDArray[np.uint8]) -> tuple[NDArray, ...]:
        """Tokens and the pooled vector, as a batch of one."""
        return _kept(self.folder, "picture", pixels.tobytes(), lambda: self._backbone.pictures(pixels[None]))

    def text(self, text: str) -> tuple[NDArray, ...]:
        """The real tokens' embeddings, their count and the pooled vector, as a batch of one."""

        def encode() -> tuple[NDArray, ...]:
            embeddings, lengths, pooled = self._backbone.texts([text])
            return embeddings[:, : lengths[0]], lengths, pooled

        return _kept(self.folder, "text", text.encode(), encode)


class CachedDetector:
    """For a detector that reads the picture itself, given one at a time. `form` says where it runs."""

    def __init__(self, detector: Detector, cache_dir: Path | None, form: object) -> None:
        self._detector = detector
        self.names, self.side, self.identity = detector.names, detector.side, detector.identity
        self.folder = cached_form(
            cache_dir, f"detections-{fingerprint([self.identity, form])}", lambda _: None
        )

    def __call__(self, images: Sequence[Image], tokens: Resident, pooled: NDArray[np.float32]) -> Detections:
        def detect() -> tuple[NDArray, ...]:
            found = self._detector(images, tokens, pooled)
            return found.boxes, found.scores, found.labels

        (image,) = images
        boxes, scores, labels = _kept(self.folder, f"{image.width}x{image.height}", image.tobytes(), detect)
        return Detections(boxes, scores, labels, self.names)


def _kept(folder: Path, kind: str, content: bytes, compute: Callable[[], tuple]) -> tuple[NDArray, ...]:
    path = folder / f"{kind}-{hashlib.sha256(content).hexdigest()[:32]}.npz"
    if path.exists():
        with np.load(path) as kept:
            return tuple(kept.values())
    arrays = tuple(map(on_host, compute()))
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".partial", delete=False) as file:
        np.savez(file, *arrays)
    Path(file.name).replace(path)
    return arrays
