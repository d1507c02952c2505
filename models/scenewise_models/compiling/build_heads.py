"""Fills the heads' graphs with their weights, at one precision."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from scenewise_models.compiling.filling import fill, wanted_weights
from scenewise_models.compiling.half import products_in_half
from scenewise_models.errors import SetupError


def build(graphs: Sequence[Path], folder: Path, precision: str) -> None:
    for graph in graphs:
        model, path, is_step = filled_graph(graph), folder / graph.name, graph.stem.endswith("_step")
        if precision == "int8" and (is_step or graph.stem in ("detector", "name_products")):
            _save_in_8_bits(model, path, signed=not is_step)
        else:
            onnx.save(products_in_half(model) if precision == "fp16" else model, path)


def filled_graph(path: Path) -> onnx.ModelProto:
    """Returns the graph with each input named `<weights file>.<tensor>` replaced by that tensor."""
    try:
        model = onnx.load(path)
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise SetupError(f"Cannot read {path}: {error}") from error
    weights = path.parent
    read = cache(lambda network: load_file(weights / f"{network}.safetensors"))
    tensors = {}
    for wanted, shape in wanted_weights(model).items():
        network, _, key = wanted.partition(".")
        try:
            tensor = read(network).get(key)
        except (OSError, SafetensorError) as error:
            raise SetupError(f"Cannot read {network}.safetensors in {weights}: {error}") from error
        if tensor is None or tensor.shape != shape:
            raise SetupError(
                f"{wanted} in {weights} does not fit the graph beside it. Let `scenewise train` finish."
            )
        tensors[wanted] = tensor.astype(np.float32)
    fill(model, tensors)
    return model


def _save_in_8_bits(model: onnx.ModelProto, path: Path, *, signed: bool) -> None:
    """Signed weights are the faster, and overflow on a CPU without VNNI unless cut to 7 bits.

    The detector loses nothing by that. A decoder step, whose time is the weights' size, keeps all 8.
    """
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.quantization.quant_utils import add_pre_process_metadata, optimize_model

    onnx.save(model, path)
    optimize_model(path, path)  # It folds the weights' transposes, which would hide them.
    model = onnx.load(path)
    add_pre_process_metadata(model)
    quantize_dynamic(
        model,
        path,
        ["MatMul"],
        per_channel=True,
        reduce_range=signed,
        weight_type=QuantType.QInt8 if signed else QuantType.QUInt8,
        nodes_to_exclude=[node.name for node in model.graph.node if "/box/" in node.name],
    )
