"""A shipped graph takes each weight as an input whose name holds a dot. Filling makes those constants."""

from numpy.typing import NDArray
from onnx import ModelProto, numpy_helper


def wanted_weights(model: ModelProto) -> dict[str, tuple[int, ...]]:
    """Returns each weight's shape, by name."""
    return {
        port.name: tuple(axis.dim_value for axis in port.type.tensor_type.shape.dim)
        for port in model.graph.input
        if "." in port.name
    }


def fill(model: ModelProto, weights: dict[str, NDArray]) -> None:
    """Moves the weights that the graph reads out of `weights`, so that none is in memory twice."""
    for port in [port for port in model.graph.input if "." in port.name]:
        model.graph.input.remove(port)
    for name in sorted({name for node in model.graph.node for name in node.input} & set(weights)):
        model.graph.initializer.append(numpy_helper.from_array(weights.pop(name), name))
