"""Rewrites the linear layers of a tower's encoder in int8.

Plain dynamic quantisation ruins SigLIP, since a few channels and a few tokens are huge. So:
- each input channel is divided by a factor, and the weight makes up for it (SmoothQuant, Xiao et
  al., ICML 2023). The division is folded into the layer norm or the value projection that produces the input;
- neighbouring channels are then mixed by a Hadamard matrix, which spreads the spikes that single tokens still
  have (QuaRot, Ashkboos et al., NeurIPS 2024);
- after the GELU, where both would cost too much, each token has a scale of its own instead;
- the bias makes up for the weight's rounding error on the mean input.

One scale covers all the tokens of a run, so these graphs must be run on one input at a time.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto
from onnx.helper import make_attribute, make_node, make_opsetid

Weights = dict[str, NDArray]
CONTRIB = "com.microsoft"
EVENNESS = 0.6
"""1 evens out the input's channels entirely, and 0 the weight's."""
HEAD_WIDTH = 64
HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 5) * np.float32(32**-0.5)
"""It is its own inverse. Its side divides a head's width, so attention does not notice it."""
GELU_DEPTH, GELU_ZERO = 0.17, 32
"""The size of the GELU's most negative value, and how many of the 256 levels are kept for such values."""


def quantize(model: ModelProto, weights: Weights, statistics: Mapping[str, NDArray]) -> None:
    """Changes both `model` and `weights`, which holds the graph's weights by name."""
    graph = _Graph(model)
    blocks = [layer.removesuffix(".mlp.fc2") for layer in statistics if layer.endswith(".mlp.fc2")]
    for block in [block for block in blocks if f"{block}.mlp.fc2.weight" in weights]:
        query, key, value, out = (f"{block}.self_attn.{part}_proj" for part in ("q", "k", "v", "out"))
        fc1, fc2 = f"{block}.mlp.fc1", f"{block}.mlp.fc2"
        width = len(weights[f"{out}.bias"])

        # Attention averages the values, so changing their channels changes its output's in the same way.
        factor = _even_out(weights, [out], statistics[out])
        for part in (f"{value}.weight", f"{value}.bias"):
            weights[part] = _mixed(weights[part].T / factor).T

        for layers in ([key, query, value], [fc1]):
            factor = _even_out(weights, layers, statistics[layers[0]])
            norm = graph.producers[graph.ends(layers[0])[0]]
            for place in (1, 2):  # Under new names, since token merging reads the norm's own weights.
                weights[f"{norm.input[place]}.smoothed"] = weights[norm.input[place]] / factor
                norm.input[place] += ".smoothed"
            graph.add(*_then_mixed(norm))
        for layer in (query, key, value, out, fc1):
            graph.add(*_product(layer, *graph.ends(layer)))

        _round(weights, fc2, weights.pop(f"{fc2}.weight"), statistics[fc2][0].astype(np.float32))
        activated, output = graph.ends(fc2)
        graph.add(*_product_by_token(fc2, activated, output))

        # The exact GELU is within 0.0005 of the tanh form, and ONNX Runtime has a quicker kernel for it.
        del graph.producers[activated].attribute[:]
        _skip_transposes(graph, [graph.ends(layer)[1] for layer in (query, key, value)], out, width)

    weights.update(
        hadamard=HADAMARD,
        in_groups=np.array([0, -1, len(HADAMARD)]),
        in_tokens=np.array([0, -1, width]),
        last_axis=np.array([-1]),
        least_peak=np.array(GELU_DEPTH * (255 - GELU_ZERO) / GELU_ZERO, np.float32),
        levels_above_zero=np.array(255 - GELU_ZERO, np.float32),
        gelu_zero=np.array(GELU_ZERO, np.uint8),
        unit_scale=np.array(1, np.float32),
    )
    graph.save()
    model.opset_import.append(make_opsetid(CONTRIB, 1))


class _Graph:
    """A model's nodes by their outputs. A node that is added replaces any other with its outputs."""

    def __init__(self, model: ModelProto) -> None:
        self._graph, self._original = model.graph, list(model.graph.node)
        self.producers: dict[str, NodeProto] = {}
        self.add(*self._original)
        self._products = {node.output[0]: node for node in self._original if node.op_type == "MatMul"}

    def add(self, *nodes: NodeProto) -> None:
        self.producers |= {output: node for node in nodes for output in node.output}

    def ends(self, layer: str) -> tuple[str, str]:
        """Returns the input and the output of a linear layer, which is Add(MatMul(x, Transpose(W)), b)."""
        add = next(node for node in self._original if f"{layer}.bias" in node.input)
        return self._products[add.input[0]].input[0], add.output[0]

    def save(self) -> None:
        """Puts the nodes that the outputs need into the model, each after those that it reads."""
        needs, waiting = {}, [port.name for port in self._graph.output]
        while waiting:
            if (node := self.producers.get(waiting.pop())) and node.output[0] not in needs:
                needs[node.output[0]] = [
                    self.producers[x].output[0] for x in node.input if x in self.producers
                ]
                waiting += node.input
        del self._graph.node[:]
        self._graph.node.extend(self.producers[name] for name in TopologicalSorter(needs).static_order())


def _even_out(weights: Weights, layers: Sequence[str], statistics: NDArray) -> NDArray:
    """Quantises layers that share an input, which must be divided by the returned factors and mixed."""
    mean, spread = statistics.astype(np.float32)
    size = np.sqrt(sum(np.square(weights[f"{layer}.weight"]).mean(0) for layer in layers))
    factor = _lifted(np.hypot(mean, spread)) ** EVENNESS / _lifted(size) ** (1 - EVENNESS)
    factor /= np.median(factor)
    for layer in layers:
        _round(weights, layer, _mixed(weights.pop(f"{layer}.weight") * factor), _mixed(mean / factor))
    return factor


def _lifted(sizes: NDArray) -> NDArray:
    """A channel that was quiet in calibration may wake on other inputs, so none counts as silent."""
    return sizes + np.median(sizes) / 2


def _mixed(rows: NDArray) -> NDArray:
    return (rows.reshape(-1, len(HADAMARD)) @ HADAMARD).reshape(rows.shape)


def _round(weights: Weights, layer: str, weight: NDArray, mean_input: NDArray) -> None:
    integers, scale = round_rows(weight)
    weights[f"{layer}.integers"], weights[f"{layer}.scale"] = integers.T, scale
    weights[f"{layer}.bias"] = weights[f"{layer}.bias"] + (weight - integers * scale[:, None]) @ mean_input


def round_rows(weight: NDArray) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Integers [outputs, inputs], and one scale an output.

    An x86 CPU without VNNI adds the products of two neighbouring inputs, each up to 255, in 16 bits. Keeping
    the sum of each pair of integers within 128 rules out overflow, and loses less than 7-bit weights do.
    """
    pairs = weight[:, 0::2] + weight[:, 1::2]
    scale = np.maximum(np.abs(weight).max(1), np.abs(pairs).max(1)) / 127
    return np.rint(weight / scale[:, None]).astype(np.int8), scale


def _then_mixed(norm: NodeProto) -> list[NodeProto]:
    y = norm.output[0]
    norm.output[0] = unmixed = f"{y}.unmixed"
    return [
        norm,
        make_node("Reshape", [unmixed, "in_groups"], [f"{y}.groups"]),
        make_node("MatMul", [f"{y}.groups", "hadamard"], [f"{y}.mixed"]),
        make_node("Reshape", [f"{y}.mixed", "in_tokens"], [y]),
    ]


def _product(layer: str, x: str, y: str) -> list[NodeProto]:
    """The input's integers are named after it, so layers that share it quantise it once."""
    integers, scale, zero = (f"{x}.{part}" for part in ("integers", "scale", "zero"))
    inputs = [integers, f"{layer}.integers", scale, f"{layer}.scale", zero, "", f"{layer}.bias"]
    return [
        make_node("DynamicQuantizeLinear", [x], [integers, scale, zero]),
        make_node("MatMulIntegerToFloat", inputs, [y], domain=CONTRIB),
    ]


def _product_by_token(layer: str, x: str, y: str) -> list[NodeProto]:
    peak, floored, column, scales, tokens, zeros, integers, product, restored = (
        f"{x}.{step}"
        for step in (
            "peak",
            "floored",
            "column",
            "scales",
            "tokens",
            "zeros",
            "integers",
            "product",
            "restored",
        )
    )
    inputs = [integers, f"{layer}.integers", "unit_scale", f"{layer}.scale", "gelu_zero"]
    return [
        make_node("ReduceMax", [x, "last_axis"], [peak]),
        make_node("Max", [peak, "least_peak"], [floored]),
        make_node("Div", [floored, "levels_above_zero"], [column]),
        make_node("Reshape", [column, "last_axis"], [scales]),
        make_node("Shape", [scales], [tokens]),
        make_node("Expand", ["gelu_zero", tokens], [zeros]),
        make_node("QuantizeLinear", [x, scales, zeros], [integers], axis=-2),
        make_node("MatMulIntegerToFloat", inputs, [product], domain=CONTRIB),
        make_node("Mul", [product, column], [restored]),
        make_node("Add", [restored, f"{layer}.bias"], [y]),
    ]


def _skip_transposes(graph: _Graph, projections: list[str], out: str, width: int) -> None:
    """Attention can read the three projections and feed `out` directly, with the heads side by side."""
    attended = graph.ends(out)[0]
    attention = graph.producers[attended]
    while attention.op_type != "Attention":
        attention = graph.producers[attention.input[0]]
    attention.input[:3], attention.output[0] = projections, attended
    attention.attribute.extend(make_attribute(f"{of}_num_heads", width // HEAD_WIDTH) for of in ("q", "kv"))
    graph.add(attention)
