"""Rewrites the large products of a head's graph in 8 bits. Their time is mostly that of reading the weights.

Each row of an input is rounded on its own, so that pictures can share a batch.
"""

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, numpy_helper
from onnx.helper import make_node

from scenewise_models.compiling.quantize import CONTRIB, Weights, round_rows

_BLOCK, _LEAST_WEIGHTS = 128, 2**15


def quantize_by_row(model: ModelProto) -> ModelProto:
    """The graph's constants must be folded, so that each product reads its weight directly."""
    graph, nodes = model.graph, list(model.graph.node)
    constants = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
    producers = {output: node for node in nodes for output in node.output}

    def operator(name: str) -> str:
        return producers[name].op_type if name in producers else ""

    def rewritten(node: NodeProto) -> list[NodeProto]:
        if node.op_type not in ("MatMul", "Gemm") or node.input[1] not in constants:
            return [node]
        x, weight = node.input[0], constants[node.input[1]]
        weight = weight if any(one.name == "transB" and one.i for one in node.attribute) else weight.T
        if weight.ndim != 2 or weight.size < _LEAST_WEIGHTS or weight.shape[1] % _BLOCK:
            return [node]
        is_lstm_output = operator(x) == "Mul" and set(map(operator, producers[x].input)) == {
            "Sigmoid",
            "Tanh",
        }
        return (_within_one if is_lstm_output else _in_blocks)(node, weight, constants)

    del graph.node[:], graph.initializer[:]
    graph.node.extend(new for node in nodes for new in rewritten(node))
    read = {name for node in graph.node for name in node.input}
    graph.initializer.extend(
        numpy_helper.from_array(constants[name], name) for name in sorted(read & set(constants))
    )
    return model


def _in_blocks(node: NodeProto, weight: NDArray, constants: Weights) -> list[NodeProto]:
    """Gives each block of a row its own scale, in the weight and in the input."""
    outputs, inputs = weight.shape
    block = _BLOCK if inputs % (2 * _BLOCK) else 2 * _BLOCK
    blocks = weight.reshape(outputs, -1, block)
    scales = np.maximum(np.abs(blocks).max(2, keepdims=True), 1e-12) / 127
    added = _add(
        constants, node, integers=(np.rint(blocks / scales) + 128).astype(np.uint8), scales=scales[..., 0]
    )
    ports = [node.input[0], *added, "", "", *node.input[2:]]
    sizes = {"N": outputs, "K": inputs, "bits": 8, "block_size": block}
    return [
        make_node("MatMulNBits", ports, node.output, node.name, domain=CONTRIB, accuracy_level=4, **sizes)
    ]


def _within_one(node: NodeProto, weight: NDArray, constants: Weights) -> list[NodeProto]:
    """An input from -1 to 1 can have a fixed scale, which allows a faster kernel."""
    rounded, scale = round_rows(weight)
    step, zero, integers, scales = _add(
        constants, node, step=np.float32(1 / 127), zero=np.uint8(128), integers=rounded.T, scales=scale
    )
    x = f"{node.name}/input"
    ports = [x, integers, step, scales, zero, "", *node.input[2:]]
    return [
        make_node("QuantizeLinear", [node.input[0], step, zero], [x]),
        make_node("MatMulIntegerToFloat", ports, node.output, node.name, domain=CONTRIB),
    ]


def _add(constants: Weights, node: NodeProto, **arrays: NDArray | np.generic) -> list[str]:
    """Returns the names that they have in the graph."""
    named = {f"{node.name}/{name}": np.asarray(array) for name, array in arrays.items()}
    constants |= named
    return list(named)
