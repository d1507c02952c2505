"""The heads as ONNX graphs without their weights.

A graph takes each weight as an input named `<weights file>.<tensor>`, so the weights are stored
once, in half precision. `build_heads` fills them in. Run as a program, it writes the shipped graphs again.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH, GRID, TOKEN_WIDTH
from scenewise_models.captioning.beam import Beams
from scenewise_models.captioning.decoding import Memory, for_branches
from scenewise_models.captioning.nodes import NAME_FEATURES
from scenewise_models.compiling.heads import beam_folder, graph_path
from scenewise_models.compiling.tracing import trace
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.naming.namer import MOST_NAMES
from scenewise_models.naming.tables import TABLES_FILE, names_folder
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import Decoder, State
from scenewise_models.networks.head_functions import beam_functions, head_functions
from scenewise_models.networks.heads import Heads
from scenewise_models.networks.naming import Naming
from scenewise_models.networks.regions import REGIONS
from scenewise_models.runtime.graphs import TorchFunction
from scenewise_models.scene.regions import Detections, Regions
from scenewise_models.scene.scene_graphs import BRANCHES

_CONTEXT_OF_NODES = ("context_values", "context_keys", "context_padding")
_OF_EACH_WORD = (".decoder.embedding.weight", ".decoder.word_bias")
_VARYING_AXES = {
    **{f"found_{name}": {1: "found"} for name in Detections._fields},
    **{name: {1: "regions"} for name in Regions._fields},
    **{name: {2: "nodes"} for name in for_branches(["values", "keys", "padding"], len(BRANCHES))},
    **{name: {3: "nodes"} for name in for_branches(_CONTEXT_OF_NODES, len(BRANCHES))},
    **{name: {1: "beams"} for name in Beams._fields},
    "picture_trust": {1: "tokens"},
    "trust": {2: "tokens"},
    "allowed": {0: "tokens"},
    "state": {0: "rows"},
    "sources": {0: "moves"},
    "targets": {0: "moves"},
    "edges": {1: "regions", 2: "regions"},
    "embeddings": {1: "tokens"},
    "any_boxes": {1: "boxes"},
}
"""The axes of each input that vary in size, beside a first axis of pictures."""


@torch.no_grad()
def export_heads(folder: Path) -> None:
    """Writes the graphs of the weights folder `folder` into it."""
    heads = Heads.load(folder)
    _save(_traced(dict(heads.named_children()), head_functions(heads), _examples()), folder)


@torch.no_grad()
def export_naming(folder: Path) -> None:
    """Writes the graphs of the names folder `folder` into it."""
    naming = Naming.load(folder)
    _save(_traced({Path(TABLES_FILE).stem: naming}, naming.functions(), _examples()), folder)


@torch.no_grad()
def export_beam(name_nodes: int, folder: Path) -> None:
    """Writes BEAM_GRAPHS. They hold no weights, and leave the number of words open."""
    heads = Heads(replace(Manifest.load(SHIPPED_WEIGHTS), name_nodes=name_nodes)).eval()
    networks = {name: one for name, one in heads.named_children() if isinstance(one, Captioner)}
    graphs = _traced(networks, beam_functions(heads), _beam_examples(heads.caption_semantic.decoder))
    for port in chain.from_iterable(model.graph.input for model in graphs.values()):
        if port.name.endswith(_OF_EACH_WORD):
            port.type.tensor_type.shape.dim[0].dim_param = "words"
    _save(graphs, folder)


def _examples() -> dict[str, Tensor]:
    return {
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
    }


def _beam_examples(decoder: Decoder) -> dict[str, Tensor]:
    words, branches = len(decoder.word_bias), len(BRANCHES)
    memory = decoder.remember(torch.ones(3, 1, REGIONS, decoder.width), torch.ones(3, REGIONS))
    trust, rows, moves = torch.ones(3, words + 2 * decoder.names), torch.ones(3, 2).long(), torch.arange(4)
    return {
        **dict(zip(for_branches(Memory._fields, branches), map(torch.clone, memory * branches), strict=True)),
        **{name: torch.tensor(0.5) for name in for_branches(["share"], branches)},
        "picture_trust": trust,
        "state": torch.ones(6, branches * len(State._fields) * decoder.width),
        "parents": rows,
        "fed": rows.clone(),
        "weights": torch.ones(3, 2, 1),
        "allowed": trust[0].clone(),
        "wanted": torch.tensor(7),
        "sources": moves,
        "targets": moves.clone(),
        "last_word": torch.tensor(words - 1),
    }


def _traced(
    networks: Mapping[str, nn.Module], functions: Mapping[str, TorchFunction], examples: dict[str, Tensor]
) -> dict[str, onnx.ModelProto]:
    """Each function's outputs serve as examples for those after it."""
    graphs = {}
    for name, function in functions.items():
        inputs = {
            one: (examples[one], ({0: "batch"} if examples[one].ndim else {}) | _VARYING_AXES.get(one, {}))
            for one in function.inputs
        }
        graphs[name] = trace(_Call(networks, function.call), inputs, function.outputs)
        prefix = "found_" if name == "detector" else ""
        results = function.call(*(examples[one] for one in function.inputs))
        examples |= {prefix + one: result for one, result in zip(function.outputs, results, strict=True)}
    return graphs


def _save(graphs: Mapping[str, onnx.ModelProto], folder: Path) -> None:
    for name, model in graphs.items():
        onnx.save(model, graph_path(folder, name))


class _Call(nn.Module):
    """Owns the networks, so that the exporter names each weight after the file that holds it."""

    def __init__(self, networks: Mapping[str, nn.Module], function: Callable) -> None:
        super().__init__()
        for name, network in networks.items():
            self.add_module(name, network)
        self.forward = lambda *inputs: function(*inputs)


if __name__ == "__main__":
    export_heads(SHIPPED_WEIGHTS)
    export_naming(names_folder(SHIPPED_WEIGHTS))
    for count in (0, MOST_NAMES):
        export_beam(count, beam_folder(count))
