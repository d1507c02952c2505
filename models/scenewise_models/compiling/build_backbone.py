"""Fills the shipped graphs with the hub's weights. It runs as a program, so that its memory is given back.

Usage: python -m scenewise_models.compiling.build_backbone SOURCE FORM PRECISION
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from safetensors import safe_open
from safetensors.numpy import load_file
from tqdm import tqdm

from scenewise_models.backbone.shipped import PICTURE_GRAPH, SHIPPED, STATISTICS, TEXT_GRAPH, TOKEN_TABLE
from scenewise_models.backbone.source import TOKENIZER_FILE, WEIGHTS_FILE
from scenewise_models.compiling.filling import fill, wanted_weights
from scenewise_models.compiling.half import all_in_half
from scenewise_models.compiling.quantize import quantize

TOKEN_TABLE_NAME = "text_model.embeddings.token_embedding.weight"
ROWS_AT_A_TIME = 16_384


def build(source: Path, form: Path, precision: str) -> None:
    with tqdm(total=3, desc=f"Building the {precision} backbone", unit="part") as progress:
        for name in (PICTURE_GRAPH, TEXT_GRAPH):
            onnx.save(
                filled(name, source, precision),
                form / name,
                save_as_external_data=True,
                location=f"{name}.data",
            )
            progress.update()
        _write_token_table(source, form / TOKEN_TABLE)
        shutil.copyfile(source / TOKENIZER_FILE, form / TOKENIZER_FILE)
        progress.update()
    for path in form.iterdir():  # A cache built for an image is often read by another user.
        path.chmod(0o644)


def filled(name: str, source: Path, precision: str) -> onnx.ModelProto:
    model = onnx.load(SHIPPED / name)
    with safe_open(source / WEIGHTS_FILE, "numpy") as file:
        weights = {name: file.get_tensor(name) for name in wanted_weights(model)}
    if precision == "int8":
        quantize(model, weights, load_file(SHIPPED / STATISTICS))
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
