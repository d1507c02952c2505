"""Builds SmolVLM's graphs from the hub's weights. It runs as a program, so that its memory is given back.

Usage: python -m scenewise_models.compiling.build_smolvlm SOURCE FOLDER PART
PART is a precision, or "tokens" for the tokenizer and the token table.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16, which the hub's file holds.
import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file
from tqdm import tqdm

from scenewise_models.compiling.filling import fill, wanted_weights
from scenewise_models.compiling.half import all_in_half
from scenewise_models.compiling.language_graph import language_graph
from scenewise_models.compiling.quantize import quantize
from scenewise_models.compiling.smolvlm import (
    LANGUAGE_GRAPH,
    SHIPPED_SMOLVLM,
    STATISTICS,
    VISION_GRAPH,
)
from scenewise_models.detailed.source import TOKEN_TABLE, TOKENIZER_FILE, WEIGHTS_FILE


def build(source: Path, folder: Path, part: str) -> None:
    with safe_open(source / WEIGHTS_FILE, "numpy") as file:

        def read(name: str) -> NDArray[np.float32]:
            return file.get_tensor(name).astype(np.float32)

        if part == "tokens":
            np.save(folder / TOKEN_TABLE, read("model.text_model.embed_tokens.weight").astype(np.float16))
            shutil.copyfile(source / TOKENIZER_FILE, folder / TOKENIZER_FILE)
            return
        graphs = {VISION_GRAPH: _vision_graph, LANGUAGE_GRAPH: language_graph}
        for name, graph in tqdm(graphs.items(), desc=f"Building SmolVLM in {part}", unit="graph"):
            model = graph(read, int8=part == "int8")
            model = all_in_half(model) if part == "fp16" else model
            onnx.save(model, folder / name, save_as_external_data=True, location=f"{name}.data")


def _vision_graph(read: Callable[[str], NDArray[np.float32]], *, int8: bool) -> onnx.ModelProto:
    model = onnx.load(SHIPPED_SMOLVLM / VISION_GRAPH)
    weights = {name: read(name) for name in wanted_weights(model)}
    if int8:
        quantize(model, weights, load_file(SHIPPED_SMOLVLM / STATISTICS))
    fill(model, weights)
    return model


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except OSError as error:
        sys.exit(str(error))
