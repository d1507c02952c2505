"""Fills the heads' graphs with their weights, at one precision."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from scenewise_models.compiling.filling import fill, wanted_weights
from scenewise_models.compiling.half import products_in_half
from scenewise_models.compiling.quantize_heads import quantize_by_row
from scenewise_models.errors import SetupError

_EXACT = ("regions", "relations", "search_text")
"""These read few weights, so 8 bits would save them little."""


def build(graphs: Mapping[Path, Path], folder: Path, precision: str) -> None:
    """`graphs` gives the folder that holds each graph's weights."""
    for graph, weights in graphs.items():
        model, path = filled_graph(graph, weights), folder / graph.name
        if precision == "int8" and graph.stem == "detector":
            _save_detector_in_8_bits(model, path)
        elif precision == "int8" and graph.stem not in _EXACT:
            onnx.save(quantize_by_row(_folded(model, path)), path)
        else:
            onnx.save(products_in_half(model) if precision == "fp16" else model, path)


def filled_graph(path: Path, weights: Path) -> onnx.ModelProto:
    """Returns the graph with each input named `<weights file>.<tensor>` replaced by that tensor."""
    try:
        model = onnx.load(path)
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise SetupError(f"Cannot read {path}: {error}") from error
    read = cache(lambda network: load_file(weights / f"{network}.safetensors"))
    tensors = {}
    for wanted, shape in wanted_weights(model).items():
        network, _, key = wanted.partition(".")
        try:
            tensor = read(network).get(key)
        except (OSError, SafetensorError) as error:
            raise SetupError(f"Cannot read {network}.safetensors in {weights}: {error}") from error
        if tensor is None or not _fits(tensor.shape, shape):
            raise SetupError(
                f"{wanted} in {weights} does not fit the graph beside it. Let `scenewise train` finish."
            )
        tensors[wanted] = tensor.astype(np.float32)
    fill(model, tensors)
    return model


def _fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """An axis of any size is wanted as 0."""
    return len(shape) == len(wanted) and all(
        size in (0, one) for one, size in zip(shape, wanted, strict=True)
    )


def _folded(model: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    """Works out the weights' transposes, slices and joins, which would hide them. It writes to `path`."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.intra_op_num_threads = str(path), 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )
    return onnx.load(path)


def _save_detector_in_8_bits(model: onnx.ModelProto, path: Path) -> None:
    """The weights are cut to 7 bits, or they would overflow on a CPU without VNNI."""
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.quantization.quant_utils import add_pre_process_metadata

    model = _folded(model, path)
    add_pre_process_metadata(model)
    quantize_dynamic(
        model,
        path,
        ["MatMul"],
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
        nodes_to_exclude=[node.name for node in model.graph.node if "/box/" in node.name],
    )
