"""The backbone's graphs, tokenizer and token table, compiled on first use."""

from functools import cache
from pathlib import Path

from scenewise_models.backbone.source import BACKBONE, REVISION, SHIPPED_BACKBONE
from scenewise_models.compiling.cache import compiled, run_builder
from scenewise_models.model_ids import fingerprint
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.graphs import GraphSource, TorchFunction

PICTURE_GRAPH, TEXT_GRAPH = "picture.onnx", "text.onnx"
"""In the shipped graphs, each weight is an input under its name in the hub's file."""
STATISTICS = "statistics.safetensors"
"""For each linear layer of the encoders, [2, inputs]: the mean and the spread of each input channel."""
REFERENCE = "reference.safetensors"
"""Holds `pixels`, and the pooled vectors that torch gives for them and for REFERENCE_TEXT."""
REFERENCE_TEXT = "A brown dog catches a red ball on the beach."
TOKEN_TABLE = "token_table.npy"
"""[256000, 768] in half precision. It is half of all the weights, so it is memory-mapped."""

_RECIPE = 3
"""Raise it when the same shipped files would now be built differently."""


def token_files(options: EngineOptions) -> Path:
    """Returns the folder with the tokenizer and TOKEN_TABLE, which every precision shares."""
    return _compile(options, "vocabulary", [])


def tower_sources(options: EngineOptions, precision: str, device: str) -> tuple[GraphSource, GraphSource]:
    """The picture tower maps `pixels` to tokens and a pooled vector, and the text tower `words` to one."""
    shipped = [SHIPPED_BACKBONE / name for name in (PICTURE_GRAPH, TEXT_GRAPH, STATISTICS)]
    folder = cache(lambda: _compile(options, precision, shipped))

    @cache
    def functions() -> tuple[TorchFunction, TorchFunction]:
        from scenewise_models.backbone.towers import tower_functions

        return tower_functions(BACKBONE.verified(options.backbone_dir), precision, device)

    return (
        GraphSource(lambda: folder() / PICTURE_GRAPH, lambda: functions()[0], on_device={"tokens"}),
        GraphSource(lambda: folder() / TEXT_GRAPH, lambda: functions()[1]),
    )


def _compile(options: EngineOptions, part: str, shipped: list[Path]) -> Path:
    def build(folder: Path) -> None:
        source = BACKBONE.verified(options.backbone_dir)
        needs = "2 GB of memory, and 1.2 GB of disk"
        run_builder("build_backbone", source, folder, part, "the backbone", needs)

    return compiled(options.cache_dir, f"backbone-{part}-{fingerprint([_RECIPE, REVISION], shipped)}", build)
