"""Model ids: two results with one id can be compared or reused.

An id leaves out precision, device and runtime, which change results only slightly.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from scenewise_models.backbone.sizes import INPUT_SIDE
from scenewise_models.backbone.source import REVISION
from scenewise_models.errors import SetupError
from scenewise_models.manifest import Manifest
from scenewise_models.naming.tables import names_folder

_PREPROCESSING = f"upright RGB squashed to {INPUT_SIDE}; lower-cased text"
_SEARCH_NETWORKS = ("detector", "regions", "search_picture", "search_text", "hubness")
_CAPTION_NETWORKS = (
    "detector",
    "regions",
    "relations",
    "caption_semantic",
    "caption_spatial",
    "grounding",
)


_EARLIER_RELEASES = (
    {
        "detector": "f810ed422f6cc04f08fab259efaca57819d7b438c9d424294bcb57aeeda0bf7f",
        "regions": "16432f8b78726b0eb9a83ff9d6a92ae22211f67c40a3e5b28114328298f370e1",
        "search_picture": "0ad6607b990ce5fbaf1a2f515433303465b777a2342c6e62858fde273adcbc36",
        "search_text": "4faac8146505a86919edfea8f0dc9bff9d9aca21d587ae881eb373430ccbe88b",
        "hubness": "ddf0a067ce0aefce3ad341efc62640555c0acd4cf2731b7936716041cd0e0d59",
    },
)
"""The SHA-256 of each search network that an earlier release shipped."""


def fingerprint(settings: object, files: Iterable[Path] = ()) -> str:
    """Returns a short hash of JSON-like `settings` and the files' contents."""
    return _combined(settings, map(_digest, files))


def _combined(settings: object, digests: Iterable[str]) -> str:
    content = json.dumps(settings, sort_keys=True).encode() + b"".join(map(bytes.fromhex, digests))
    return hashlib.sha256(content).hexdigest()[:16]


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(f"Cannot read {path}, which `scenewise train` writes: {error.strerror}.") from error


def search_id(weights: Path, detector: str | None = None) -> str:
    """`detector` is a Detector's identity."""
    return _model_id(partial(_network_digest, weights), _SEARCH_NETWORKS, {}, detector)


def earlier_search_ids(detector: str | None = None) -> set[str]:
    """Returns the ids that earlier releases' shipped weights had with this detector."""
    return {_model_id(digests.__getitem__, _SEARCH_NETWORKS, {}, detector) for digests in _EARLIER_RELEASES}


def caption_id(weights: Path, detector: str | None = None, own_names: Path | None = None) -> str:
    """This id covers the objects, relations, tags and kind too."""
    names = sorted(
        path for path in names_folder(weights).rglob("*") if path.suffix in (".txt", ".safetensors")
    )
    settings = asdict(Manifest.load(weights)) | {"recipe": None, "search_floor": None}
    settings["names"] = fingerprint(None, [*names, own_names] if own_names else names)
    return _model_id(partial(_network_digest, weights), _CAPTION_NETWORKS, settings, detector)


def _network_digest(weights: Path, name: str) -> str:
    return _digest(weights / f"{name}.safetensors")


def _model_id(
    digest: Callable[[str], str], networks: Iterable[str], settings: dict, detector: str | None
) -> str:
    if detector:
        networks, settings = (
            [name for name in networks if name != "detector"],
            settings | {"detector": detector},
        )
    return _combined([REVISION, _PREPROCESSING, settings], map(digest, networks))
