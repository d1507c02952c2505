"""The heads as ONNX graphs without their weights.

A graph takes each weight as an input named `<weights file>.<tensor>`, so the weights are stored
once, in half precision. `build_heads` fills them in.
"""

from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID, TOKEN_WIDTH
from scenewise_models.compiling.heads import graph_path
from scenewise_models.compiling.tracing import trace
from scenewise_models.networks.head_functions import head_functions
from scenewise_models.networks.heads import Heads
from scenewise_models.networks.regions import REGIONS
from scenewise_models.scene.regions import Detections, Regions

_VARYING_AXES = {
    **{f"found_{name}": {1: "found"} for name in Detections._fields},
    **{name: {1: "regions"} for name in Regions._fields},
    **{name: {2: "regions"} for name in ("values", "keys", "padding")},
    "edges": {1: "regions", 2: "regions"},
    "embeddings": {1: "tokens"},
}
"""The axes of each input that vary in size, beside the batch's."""


@torch.no_grad()
def export_heads(folder: Path) -> None:
    """Writes the graphs of the weights folder `folder` into it."""
    heads = Heads.load(folder)
    examples = {
        "tokens": torch.ones(3, GRID * GRID, TOKEN_WIDTH),
        "pooled": torch.ones(3, BACKBONE_WIDTH),
        "embeddings": torch.ones(3, 5, BACKBONE_WIDTH),
        "lengths": torch.tensor([5, 2, 3]),
        "clues": torch.ones(3, 3),
        "edges": torch.zeros(3, REGIONS, REGIONS, dtype=torch.int64),
        "words": torch.ones(3, dtype=torch.int64),
    }
    for name, function in head_functions(heads).items():
        inputs = {one: (examples[one], {0: "batch"} | _VARYING_AXES.get(one, {})) for one in function.inputs}
        onnx.save(trace(_Call(heads, function.call), inputs, function.outputs), graph_path(folder, name))
        prefix = "found_" if name == "detector" else ""
        results = function.call(*(examples[one] for one in function.inputs))
        examples |= {prefix + one: result for one, result in zip(function.outputs, results, strict=True)}


class _Call(nn.Module):
    """Owns the heads, so that the exporter names each weight after its place among them."""

    def __init__(self, heads: Heads, function: Callable) -> None:
        super().__init__()
        for name, network in heads.named_children():
            self.add_module(name, network)
        self.forward = lambda *inputs: function(*inputs)
