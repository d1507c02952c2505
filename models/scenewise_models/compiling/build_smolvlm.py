"""Builds SmolVLM's graphs from the hub's weights. It runs as a program, so that its memory is given back.

Usage: python -m scenewise_models.compiling.build_smolvlm SOURCE FOLDER PART
PART is a precision, or "tokens" for the tokenizer and the token table.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16, which the hub's file holds.
import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors import safe_open
from tqdm import tqdm

from scenewise_models.compiling.building import filled, run_as_program, save
from scenewise_models.compiling.language_graph import language_graph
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
        vision_graph = partial(
            filled, SHIPPED_SMOLVLM / VISION_GRAPH, statistics=SHIPPED_SMOLVLM / STATISTICS
        )
        graphs: dict[str, Callable[..., onnx.ModelProto]] = {
            VISION_GRAPH: vision_graph,
            LANGUAGE_GRAPH: language_graph,
        }
        for name, graph in tqdm(graphs.items(), desc=f"Building SmolVLM in {part}", unit="graph"):
            save(graph(read, int8=part == "int8"), folder / name, part)


if __name__ == "__main__":
    run_as_program(build)
