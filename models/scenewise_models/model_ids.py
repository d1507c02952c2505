"""Model ids: two results with one id can be compared or reused.

An id leaves out precision, device and runtime, which change results only slightly.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from scenewise_models.backbone.sizes import INPUT_SIDE
from scenewise_models.backbone.source import REVISION
from scenewise_models.errors import SetupError
from scenewise_models.manifest import Manifest

_PREPROCESSING = f"upright RGB squashed to {INPUT_SIDE}; lower-cased text"
_SEARCH_NETWORKS = ("detector", "regions", "search_picture", "search_text", "hubness")
_CAPTION_NETWORKS = (
    "detector",
    "regions",
    "relations",
    "caption_semantic",
    "caption_spatial",
    "grounding",
    "confidence",
)


def fingerprint(settings: object, files: Iterable[Path] = ()) -> str:
    """Returns a short hash of JSON-like `settings` and the files' contents."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for path in files:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise SetupError(
                f"Cannot read {path}, which `scenewise train` writes: {error.strerror}."
            ) from error
    return digest.hexdigest()[:16]


def search_id(weights: Path, detector: str | None = None) -> str:
    """`detector` is a Detector's identity."""
    return _model_id(weights, _SEARCH_NETWORKS, {}, detector)


def caption_id(weights: Path, detector: str | None = None) -> str:
    """Covers the objects and relations too."""
    settings = asdict(Manifest.load(weights)) | {"recipe": None, "search_floor": None}
    return _model_id(weights, _CAPTION_NETWORKS, settings, detector)


def _model_id(weights: Path, networks: Iterable[str], settings: dict, detector: str | None) -> str:
    if detector:
        networks, settings = (
            [name for name in networks if name != "detector"],
            settings | {"detector": detector},
        )
    files = [weights / f"{name}.safetensors" for name in networks]
    return fingerprint([REVISION, _PREPROCESSING, settings], files)
