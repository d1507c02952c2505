"""Fills the shipped graphs with the hub's weights. It runs as a program, so that its memory is given back.

Usage: python -m scenewise_models.compiling.build_backbone SOURCE FOLDER PART
PART is a precision, or "tokens" for the tokenizer and the token table.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from safetensors import safe_open
from safetensors.numpy import load_file
from tqdm import tqdm

from scenewise_models.backbone.source import TOKENIZER_FILE, WEIGHTS_FILE
from scenewise_models.compiling.backbone import (
    PICTURE_GRAPH,
    SHIPPED_BACKBONE,
    STATISTICS,
    TEXT_GRAPH,
    TOKEN_TABLE,
)
from scenewise_models.compiling.filling import fill, wanted_weights
from scenewise_models.compiling.half import all_in_half
from scenewise_models.compiling.quantize import quantize

TOKEN_TABLE_NAME = "text_model.embeddings.token_embedding.weight"
ROWS_AT_A_TIME = 16_384


def build(source: Path, folder: Path, part: str) -> None:
    if part == "tokens":
        _write_token_table(source, folder / TOKEN_TABLE)
        shutil.copyfile(source / TOKENIZER_FILE, folder / TOKENIZER_FILE)
        return
    for name in tqdm((PICTURE_GRAPH, TEXT_GRAPH), desc=f"Building the {part} backbone", unit="tower"):
        model = filled(name, source, part)
        onnx.save(model, folder / name, save_as_external_data=True, location=f"{name}.data")


def filled(name: str, source: Path, precision: str) -> onnx.ModelProto:
    model = onnx.load(SHIPPED_BACKBONE / name)
    with safe_open(source / WEIGHTS_FILE, "numpy") as file:
        weights = {name: file.get_tensor(name) for name in wanted_weights(model)}
    if precision == "int8":
        quantize(model, weights, load_file(SHIPPED_BACKBONE / STATISTICS))
    fill(model, weights)
    return all_in_half(model) if precision == "fp16" else model


def _write_token_table(source: Path, path: Path) -> None:
    with safe_open(source / WEIGHTS_FILE, "numpy") as file:
        rows = file.get_slice(TOKEN_TABLE_NAME)
        table = np.empty(rows.get_shape(), np.float16)
        for start in range(0, len(table), ROWS_AT_A_TIME):
            stop = min(start + ROWS_AT_A_TIME, len(table))
            table[start:stop] = rows[start:stop]
    np.save(path, table)


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except OSError as error:
        sys.exit(str(error))
