"""Rewrites the linear layers of a tower's encoder in int8.

Plain dynamic quantisation ruins SigLIP, since a few channels and a few tokens are huge. So:
- each input channel is divided by a factor, and the weight makes up for it (SmoothQuant, Xiao et
  al., ICML 2023). The division is folded into the layer norm or the value projection that produces the input;
- after the GELU, where nothing can be folded, each token is also divided by its own peak;
- the bias makes up for the weight's rounding error on the mean input.

One scale covers all the tokens of a run, so these graphs must be run on one input at a time.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto
from onnx.helper import make_node, make_opsetid

Weights = dict[str, NDArray]
CONTRIB = "com.microsoft"
EVENNESS = 0.65
"""1 evens out the input's channels entirely, and 0 the weight's."""
GELU_DEPTH = 0.17
"""The size of the GELU's most negative value: a token with a smaller peak is not scaled up further."""


def quantize(model: ModelProto, weights: Weights, statistics: Mapping[str, NDArray]) -> None:
    """Changes both `model` and `weights`, which holds the graph's weights by name."""
    nodes = list(model.graph.node)
    producer = {output: node for node in nodes for output in node.output}
    replacements: dict[str, list[NodeProto]] = {}

    def cut_out(layer: str) -> tuple[str, str]:
        """Removes a linear layer, Add(MatMul(x, Transpose(W)), b), and returns its input and output."""
        add = next(node for node in nodes if f"{layer}.bias" in node.input)
        product = producer[add.input[0]]
        replacements[product.input[1]] = replacements[product.output[0]] = []
        return product.input[0], add.output[0]

    blocks = [layer.removesuffix(".mlp.fc2") for layer in statistics if layer.endswith(".mlp.fc2")]
    for block in [block for block in blocks if f"{block}.mlp.fc2.weight" in weights]:
        query, key, value, out = (f"{block}.self_attn.{part}_proj" for part in ("q", "k", "v", "out"))
        fc1, fc2 = f"{block}.mlp.fc1", f"{block}.mlp.fc2"

        # Attention averages the values, so dividing their channels divides its output's.
        factor = _smooth_and_round(weights, [out], statistics[out])
        weights[f"{value}.weight"] = weights[f"{value}.weight"] / factor[:, None]
        weights[f"{value}.bias"] = weights[f"{value}.bias"] / factor

        for layers in ([key, query, value], [fc1]):
            factor = _smooth_and_round(weights, layers, statistics[layers[0]])
            norm = producer[cut_out(layers[0])[0]]
            for place in (1, 2):  # Under new names, since token merging reads the norm's own weights.
                weights[f"{norm.input[place]}.smoothed"] = weights[norm.input[place]] / factor
                norm.input[place] += ".smoothed"

        for layer in (query, key, value, out, fc1):
            x, y = cut_out(layer)
            replacements[y] = [_product(layer, x, y, f"{layer}.bias")]

        weights[f"{fc2}.inverse_factor"] = 1 / _smooth_and_round(weights, [fc2], statistics[fc2])
        x, y = cut_out(fc2)
        replacements[y] = _product_by_token(fc2, x, y)

    weights.update(last_axis=np.array([-1]), least_peak=np.array(GELU_DEPTH, np.float32))
    del model.graph.node[:]
    model.graph.node.extend(new for node in nodes for new in replacements.get(node.output[0], [node]))
    model.opset_import.append(make_opsetid(CONTRIB, 1))


def _smooth_and_round(weights: Weights, layers: Sequence[str], statistics: NDArray) -> NDArray:
    """Quantises layers that share an input. Returns the factors by which that input must be divided."""
    mean, spread = statistics.astype(np.float32)
    size = np.sqrt(sum(np.square(weights[f"{layer}.weight"]).mean(0) for layer in layers))
    factor = _lifted(np.hypot(mean, spread)) ** EVENNESS / _lifted(size) ** (1 - EVENNESS)
    factor /= np.median(factor)
    for layer in layers:
        weight = weights.pop(f"{layer}.weight") * factor
        integers, scale = round_rows(weight)
        weights[f"{layer}.integers"], weights[f"{layer}.scale"] = integers.T, scale
        error = weight - integers * scale[:, None]
        weights[f"{layer}.bias"] = weights[f"{layer}.bias"] + error @ (mean / factor)
    return factor


def _lifted(sizes: NDArray) -> NDArray:
    """A channel that was quiet in calibration may wake on other inputs, so none counts as silent."""
    return sizes + np.median(sizes) / 2


def round_rows(weight: NDArray) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Integers [outputs, inputs], and one scale an output.

    An x86 CPU without VNNI adds the products of two neighbouring inputs, each up to 255, in 16 bits. Keeping
    the sum of each pair of integers within 128 rules out overflow, and loses less than 7-bit weights do.
    """
    pairs = weight[:, 0::2] + weight[:, 1::2]
    scale = np.maximum(np.abs(weight).max(1), np.abs(pairs).max(1)) / 127
    return np.rint(weight / scale[:, None]).astype(np.int8), scale


def _product(layer: str, x: str, y: str, bias: str = "") -> NodeProto:
    inputs = [x, f"{layer}.integers", f"{layer}.scale", "", bias]
    return make_node("DynamicQuantizeMatMul", inputs, [y], domain=CONTRIB)


def _product_by_token(layer: str, x: str, y: str) -> list[NodeProto]:
    smooth, peak, floored, even, product, restored = (
        f"{layer}.{step}" for step in ("smooth", "peak", "floored", "even", "product", "restored")
    )
    return [
        make_node("Mul", [x, f"{layer}.inverse_factor"], [smooth]),
        make_node("ReduceMax", [smooth, "last_axis"], [peak]),
        make_node("Max", [peak, "least_peak"], [floored]),
        make_node("Div", [smooth, floored], [even]),
        _product(layer, even, product),
        make_node("Mul", [product, floored], [restored]),
        make_node("Add", [restored, f"{layer}.bias"], [y]),
    ]
