"""Fills the shipped graphs with the hub's weights. It runs as a program, so that its memory is given back.

Usage: python -m scenewise_models.compiling.build_backbone SOURCE FOLDER PART
PART is a precision, or "vocabulary" for the tokenizer and the token table.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors import safe_open
from tqdm import tqdm

from scenewise_models.backbone.source import SHIPPED_BACKBONE, WEIGHTS_FILE
from scenewise_models.backbone.tokenizer import write_tables
from scenewise_models.compiling.backbone import (
    PICTURE_GRAPH,
    STATISTICS,
    TEXT_GRAPH,
    TOKEN_TABLE,
)
from scenewise_models.compiling.building import filled, run_as_program, save

TOKEN_TABLE_NAME = "text_model.embeddings.token_embedding.weight"
ROWS_AT_A_TIME = 16_384


def build(source: Path, folder: Path, part: str) -> None:
    if part == "vocabulary":
        _write_token_table(source, folder / TOKEN_TABLE)
        write_tables(source, folder)
        return
    for name in tqdm((PICTURE_GRAPH, TEXT_GRAPH), desc=f"Building the {part} backbone", unit="tower"):
        save(_tower(name, source, part), folder / name, part)


def _tower(name: str, source: Path, precision: str) -> onnx.ModelProto:
    def read(weight: str) -> NDArray:
        # The file is closed after each weight, so that its mapped pages do not add to the peak of memory.
        with safe_open(source / WEIGHTS_FILE, "numpy") as file:
            return file.get_tensor(weight)

    return filled(SHIPPED_BACKBONE / name, read, SHIPPED_BACKBONE / STATISTICS, int8=precision == "int8")


def _write_token_table(source: Path, path: Path) -> None:
    with safe_open(source / WEIGHTS_FILE, "numpy") as file:
        rows = file.get_slice(TOKEN_TABLE_NAME)
        table = np.empty(rows.get_shape(), np.float16)
        for start in range(0, len(table), ROWS_AT_A_TIME):
            stop = min(start + ROWS_AT_A_TIME, len(table))
            table[start:stop] = rows[start:stop]
    np.save(path, table)


if __name__ == "__main__":
    run_as_program(build)
