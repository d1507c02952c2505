"""SmolVLM's language model, a Llama, as an ONNX graph with a key-value cache.

It is written out here because an export of its 32 layers would be large, and hard to rewrite in int8.

A few of its channels are thousands of times the rest, which ruins plain int8 and nearly overflows fp16. So
the states are rotated, which spreads those channels over all of them (QuaRot, Ashkboos et al., NeurIPS 2024).
An RMS norm commutes with a rotation once its gain is folded into the next layer, so the rotation is folded
into the weights, and needs no calibration. Only the gated product is rotated as the graph runs, in blocks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info

from scenewise_models.compiling.filling import fill
from scenewise_models.compiling.quantize import CONTRIB, Weights, round_rows
from scenewise_models.detailed.source import (
    HEAD_WIDTH,
    HEADS,
    KEY_HEADS,
    LAYERS,
    MAX_POSITIONS,
    NORM_EPSILON,
    PAST,
    PRESENT,
    ROTARY_BASE,
    WIDTH,
)

_BLOCK = 32
"""The gated product is rotated this many channels at a time."""


def language_graph(read: Callable[[str], NDArray[np.float32]], *, int8: bool) -> ModelProto:
    """`read` returns a weight by its name in the hub's file.

    The graph takes new tokens as `embeddings` [1, n, WIDTH] with their `positions` [1, n], an additive `mask`
    [1, 1, n, cached + n] and PAST. It returns the `logits` of the rows in `wanted`, and PRESENT.
    """
    graph = _Builder(read, int8)
    states = graph.node("MatMul", "embeddings", graph.constant(graph.rotation))
    for layer in range(LAYERS):
        states = graph.node("Add", states, graph.attention(layer, states))
        states = graph.node("Add", states, graph.mlp(layer, states))
    wanted = graph.node("Gather", states, "wanted", axis=1)
    logits = graph.from_states(wanted, "model.text_model.norm.weight", read("lm_head.weight"))
    graph.nodes.append(make_node("Identity", [logits], ["logits"]))

    port, real, whole = make_tensor_value_info, TensorProto.FLOAT, TensorProto.INT64
    inputs = [
        port("embeddings", real, [1, "new", WIDTH]),
        port("positions", whole, [1, "new"]),
        port("mask", real, [1, 1, "new", "all"]),
        port("wanted", whole, ["rows"]),
        *(port(name, real, [1, KEY_HEADS, "cached", HEAD_WIDTH]) for name in PAST),
    ]
    outputs = [
        port("logits", real, [1, "rows", "vocabulary"]),
        *(port(name, real, [1, KEY_HEADS, "all", HEAD_WIDTH]) for name in PRESENT),
    ]
    model = make_model(
        make_graph(graph.nodes, "language", inputs, outputs),
        ir_version=11,
        opset_imports=[make_opsetid("", 23), make_opsetid(CONTRIB, 1)],
    )
    fill(model, graph.weights)
    return model


class _Builder:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, read: Callable[[str], NDArray[np.float32]], int8: bool) -> None:
        self._read, self._int8 = read, int8
        self.nodes: list[NodeProto] = []
        self.weights: Weights = {}
        self.rotation, self._block = _random_rotation(WIDTH), _hadamard(_BLOCK)
        angles = np.outer(np.arange(MAX_POSITIONS), ROTARY_BASE ** -np.arange(0, 1, 2 / HEAD_WIDTH))
        self._waves = [self.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def constant(self, value: Any) -> str:
        self.weights[name := f"constant_{len(self.weights)}"] = np.asarray(value)
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(make_node(operator, inputs, [name := f"node_{len(self.nodes)}"], **attributes))
        return name

    def attention(self, layer: int, states: str) -> str:
        prefix = f"model.text_model.layers.{layer}"
        query, key, value, out = (self._read(f"{prefix}.self_attn.{part}_proj.weight") for part in "qkvo")
        # Attention averages the values, so rotating their channels rotates its output's.
        joined = np.concatenate([query, key, self._in_blocks(value.T).T])
        projected = self.from_states(states, f"{prefix}.input_layernorm.weight", joined)
        queries, keys, values = self._split(projected, len(query), len(key), len(value))
        queries, keys = (
            self.node("RotaryEmbedding", one, *self._waves, "positions", num_heads=heads)
            for one, heads in ((queries, HEADS), (keys, KEY_HEADS))
        )
        cache = slice(2 * layer, 2 * layer + 2)
        attended = self.node(
            "Attention",
            queries,
            keys,
            values,
            "mask",
            *PAST[cache],
            q_num_heads=HEADS,
            kv_num_heads=KEY_HEADS,
        )
        self.nodes[-1].output.extend(PRESENT[cache])
        return self._to_states(attended, self._in_blocks(out))

    def mlp(self, layer: int, states: str) -> str:
        prefix = f"model.text_model.layers.{layer}"
        gate, up, down = (self._read(f"{prefix}.mlp.{part}_proj.weight") for part in ("gate", "up", "down"))
        both = self.from_states(
            states, f"{prefix}.post_attention_layernorm.weight", np.concatenate([gate, up])
        )
        gates, values = self._split(both, len(gate), len(up))
        gated = self.node("Mul", self.node("Mul", gates, self.node("Sigmoid", gates)), values)
        blocks = self.node("Reshape", gated, self.constant([-1, _BLOCK]))
        rotated = self.node("MatMul", blocks, self.constant(self._block))
        rows = self.node("Reshape", rotated, self.constant([1, -1, len(up)]))
        return self._to_states(rows, self._in_blocks(down))

    def from_states(self, states: str, gain: str, weight: NDArray) -> str:
        """A norm and a linear layer. Every normed token is of one size, so all can share an int8 scale."""
        ones = self.constant(np.ones(WIDTH, np.float32))
        normed = self.node("RMSNormalization", states, ones, epsilon=NORM_EPSILON)
        return self._linear(normed, (weight * self._read(gain)) @ self.rotation)

    def _to_states(self, rows: str, weight: NDArray) -> str:
        """These tokens differ greatly in size, so in int8 each is first divided by its own peak."""
        weight = self.rotation.T @ weight
        if not self._int8:
            return self._linear(rows, weight)
        peaks = self.node("ReduceMax", self.node("Abs", rows), self.constant([-1]))
        return self.node("Mul", self._linear(self.node("Div", rows, peaks), weight), peaks)

    def _linear(self, rows: str, weight: NDArray) -> str:
        if not self._int8:
            return self.node("MatMul", rows, self.constant(weight.T))
        integers, scale = round_rows(weight)
        constants = self.constant(integers.T), self.constant(scale)
        return self.node("DynamicQuantizeMatMul", rows, *constants, domain=CONTRIB)

    def _split(self, rows: str, *widths: int) -> list[str]:
        first = self.node("Split", rows, self.constant(widths), axis=-1)
        self.nodes[-1].output.extend(f"{first}_{part}" for part in range(1, len(widths)))
        return list(self.nodes[-1].output)

    def _in_blocks(self, weight: NDArray) -> NDArray:
        """Rotates each block of the last axis."""
        return (weight.reshape(-1, _BLOCK) @ self._block).reshape(weight.shape)


def _random_rotation(size: int) -> NDArray[np.float32]:
    return np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0].astype(np.float32)


def _hadamard(size: int) -> NDArray[np.float32]:
    """This rotation spreads any one channel exactly evenly. `size` is a power of two."""
    signs = (-1.0) ** np.bitwise_count(np.arange(size)[:, None] & np.arange(size))
    return (signs / np.sqrt(size)).astype(np.float32)
