"""Switching parts of a model off, in a copy of its weights, so that the served code runs as it is."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save_file

from scenewise_models.errors import InputError
from scenewise_models.manifest import Manifest
from scenewise_models.naming.tables import copy_names

_SHUT = -1e4
"""A logit whose sigmoid is 0."""


@dataclass(frozen=True)
class Part:
    effect: str
    tensors: tuple[str, ...] = ()
    """Patterns of `<weights file>.<tensor>`; each match is filled with `value`."""
    value: float = 0.0
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Replaces these fields of the manifest."""


def _neighbour_gates(branch: str) -> tuple[str, ...]:
    return tuple(f"caption_{branch}.gcns.*.{direction}.gate_bias" for direction in ("outgoing", "incoming"))


PARTS = {
    "semantic-branch": Part("only the spatial branch writes captions", settings={"alpha": 0.0}),
    "spatial-branch": Part("only the semantic branch writes captions", settings={"alpha": 1.0}),
    "semantic-edges": Part("that branch's GCN reads no neighbours", _neighbour_gates("semantic"), _SHUT),
    "spatial-edges": Part("that branch's GCN reads no neighbours", _neighbour_gates("spatial"), _SHUT),
    "regions": Part("the whole picture is the only region", ("detector.cell_class.bias",), _SHUT),
    "trust": Part("an object may be named with no evidence for it", ("grounding.meanings",)),
    "agreement": Part("the decoders alone rank the finished captions", settings={"agreement_weight": 0.0}),
    "shortening": Part("a caption keeps its doubtful phrases", settings={"phrase_bar": 0.0}),
    "adapter": Part("search has no linear adapter on either side", ("search_*.residual.adapter.*",)),
    "affinity-gcn": Part("the picture's GRU reads the regions directly", ("search_picture.gcns.*.w_r.*",)),
    "grus": Part("search uses neither GRU, and so no regions", ("search_*.residual.reasoned.*",)),
    "hubness": Part("picture vectors are not corrected for hubness", ("hubness.direction",)),
}


def copy_without(weights: Path, names: Sequence[str], target: Path) -> Path:
    """Writes the weights folder, less the named PARTS, to the new folder `target`."""
    manifest, parts = Manifest.load(weights), [PARTS[name] for name in names]
    if {"semantic-branch", "spatial-branch"} <= set(names):
        raise InputError("Captions need a branch: switch off the semantic or the spatial one, not both.")
    target.mkdir()
    replace(manifest, **{name: value for part in parts for name, value in part.settings.items()}).save(target)
    copy_names(weights, target)
    for graph in weights.glob("*.onnx"):
        shutil.copyfile(graph, target / graph.name)

    networks = {path.stem: load_file(path) for path in weights.glob("*.safetensors")}
    tensors = {f"{network}.{key}": held[key] for network, held in networks.items() for key in held}
    for part in parts:
        for pattern in part.tensors:
            matches = [tensor for name, tensor in tensors.items() if fnmatch(name, pattern)]
            if not matches:
                raise InputError(f"The weights in {weights} have no {pattern} to switch off.")
            for tensor in matches:
                tensor.fill(part.value)
    for network, held in networks.items():
        save_file(held, target / f"{network}.safetensors")
    return target
