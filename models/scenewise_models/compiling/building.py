"""The steps that the programs which build the backbone and SmolVLM have in common."""

import sys
from collections.abc import Callable
from pathlib import Path

import onnx
from numpy.typing import NDArray
from safetensors.numpy import load_file

from scenewise_models.compiling.filling import fill, wanted_weights
from scenewise_models.compiling.half import all_in_half
from scenewise_models.compiling.quantize import quantize


def filled(graph: Path, read: Callable[[str], NDArray], statistics: Path, *, int8: bool) -> onnx.ModelProto:
    """Returns a shipped graph with the weights that `read` gives by name. Only int8 needs the statistics."""
    model = onnx.load(graph)
    weights = {name: read(name) for name in wanted_weights(model)}
    if int8:
        quantize(model, weights, load_file(statistics))
    fill(model, weights)
    return model


def save(model: onnx.ModelProto, path: Path, precision: str) -> None:
    model = all_in_half(model) if precision == "fp16" else model
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


def run_as_program(build: Callable[[Path, Path, str], None]) -> None:
    """Calls `build` with the arguments that `cache.run_builder` passes."""
    try:
        build(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except OSError as error:
        sys.exit(str(error))
