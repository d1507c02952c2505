"""The heads as ONNX graphs without their weights.

A graph takes each weight as an input named `<weights file>.<tensor>`, so the weights are stored
once, in half precision. `build_heads` fills them in.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

import onnx
import torch
from torch import nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID, TOKEN_WIDTH
from scenewise_models.captioning.nodes import NAME_FEATURES
from scenewise_models.compiling.heads import graph_path
from scenewise_models.compiling.tracing import trace
from scenewise_models.naming.namer import MOST_NAMES
from scenewise_models.naming.tables import TABLES_FILE
from scenewise_models.networks.head_functions import head_functions
from scenewise_models.networks.heads import Heads
from scenewise_models.networks.naming import Naming
from scenewise_models.networks.regions import REGIONS
from scenewise_models.runtime.graphs import TorchFunction
from scenewise_models.scene.regions import Detections, Regions

_VARYING_AXES = {
    **{f"found_{name}": {1: "found"} for name in Detections._fields},
    **{name: {1: "regions"} for name in Regions._fields},
    **{name: {2: "nodes"} for name in ("values", "keys", "padding")},
    "edges": {1: "regions", 2: "regions"},
    "embeddings": {1: "tokens"},
    "any_boxes": {1: "boxes"},
}
"""The axes of each input that vary in size, beside the batch's."""


def export_heads(folder: Path) -> None:
    """Writes the graphs of the weights folder `folder` into it."""
    heads = Heads.load(folder)
    _export(dict(heads.named_children()), head_functions(heads), folder)


def export_naming(folder: Path) -> None:
    """Writes the graphs of the names folder `folder` into it."""
    naming = Naming.load(folder)
    _export({Path(TABLES_FILE).stem: naming}, naming.functions(), folder)


@torch.no_grad()
def _export(networks: Mapping[str, nn.Module], functions: Mapping[str, TorchFunction], folder: Path) -> None:
    examples = {
        "tokens": torch.ones(3, GRID * GRID, TOKEN_WIDTH),
        "pooled": torch.ones(3, BACKBONE_WIDTH),
        "query": torch.ones(3, BACKBONE_WIDTH),
        "any_boxes": torch.ones(3, 5, 4),
        "embeddings": torch.ones(3, 5, BACKBONE_WIDTH),
        "lengths": torch.tensor([5, 2, 3]),
        "edges": torch.zeros(3, REGIONS, REGIONS, dtype=torch.int64),
        "name_vectors": torch.ones(3, MOST_NAMES, BACKBONE_WIDTH),
        "name_features": torch.ones(3, MOST_NAMES, NAME_FEATURES),
        "name_labels": torch.zeros(3, MOST_NAMES, dtype=torch.int64),
        "words": torch.ones(3, dtype=torch.int64),
    }
    for name, function in functions.items():
        inputs = {one: (examples[one], {0: "batch"} | _VARYING_AXES.get(one, {})) for one in function.inputs}
        onnx.save(trace(_Call(networks, function.call), inputs, function.outputs), graph_path(folder, name))
        prefix = "found_" if name == "detector" else ""
        results = function.call(*(examples[one] for one in function.inputs))
        examples |= {prefix + one: result for one, result in zip(function.outputs, results, strict=True)}


class _Call(nn.Module):
    """Owns the networks, so that the exporter names each weight after the file that holds it."""

    def __init__(self, networks: Mapping[str, nn.Module], function: Callable) -> None:
        super().__init__()
        for name, network in networks.items():
            self.add_module(name, network)
        self.forward = lambda *inputs: function(*inputs)
