"""SmolVLM's graphs, tokenizer and token table, downloaded and compiled on first use."""

from functools import cache
from pathlib import Path

from PIL import Image
from safetensors.numpy import load_file

import scenewise_weights
from scenewise_models.compiling import backbone
from scenewise_models.compiling.cache import compiled, run_builder
from scenewise_models.detailed.source import PRESENT, SMOLVLM
from scenewise_models.model_ids import fingerprint
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.graphs import GraphSource, TorchFunction

SHIPPED_SMOLVLM = Path(scenewise_weights.__file__).parent / "smolvlm"
VISION_GRAPH, LANGUAGE_GRAPH = "vision.onnx", "language.onnx"
"""The first is shipped without its weights, and `language_graph.py` writes the second."""
STATISTICS = "statistics.safetensors"
"""For each linear layer of the vision tower, [2, inputs]: the mean and the spread of each input channel."""
REFERENCE = "reference.safetensors"
"""Holds the likeliest `tokens` of `SmolVlm.first_word` for `reference_picture`, with `probabilities`."""

_RECIPE = 2
"""Raise it when the same shipped files would now be built differently."""


def reference_picture() -> Image.Image:
    return Image.fromarray(load_file(backbone.SHIPPED_BACKBONE / backbone.REFERENCE)["pixels"][0])


def token_files(options: EngineOptions) -> Path:
    """Returns the folder with the tokenizer and the token table, which every precision shares."""
    return _compile(options, "tokens", [])


def smolvlm_sources(options: EngineOptions, precision: str, device: str) -> tuple[GraphSource, GraphSource]:
    """The vision tower maps `pixels` to embeddings, which the language model reads as it does words."""
    shipped = [SHIPPED_SMOLVLM / VISION_GRAPH, SHIPPED_SMOLVLM / STATISTICS]
    folder = cache(lambda: _compile(options, precision, shipped))

    @cache
    def functions() -> tuple[TorchFunction, TorchFunction]:
        from scenewise_models.networks.smolvlm import smolvlm_functions

        return smolvlm_functions(SMOLVLM.verified(options.smolvlm_dir), precision, device)

    return (
        GraphSource(lambda: folder() / VISION_GRAPH, lambda: functions()[0]),
        GraphSource(lambda: folder() / LANGUAGE_GRAPH, lambda: functions()[1], on_device=PRESENT),
    )


def _compile(options: EngineOptions, part: str, shipped: list[Path]) -> Path:
    def build(folder: Path) -> None:
        source = SMOLVLM.verified(options.smolvlm_dir)
        needs = "4 GB of memory, and up to 2 GB of disk"
        run_builder("build_smolvlm", source, folder, part, "SmolVLM", needs)

    name = f"smolvlm-{part}-{fingerprint([_RECIPE, SMOLVLM.revision], shipped)}"
    return compiled(options.cache_dir, name, build)
