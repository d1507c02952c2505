"""Graphs in half precision, for a GPU. Their inputs and outputs stay float32."""

from collections.abc import Iterator

from onnx import ModelProto, NodeProto, TensorProto
from onnx.helper import make_node

_PRODUCTS = ("MatMul", "Gemm", "Conv", "GRU")


def all_in_half(model: ModelProto) -> ModelProto:
    """Halves everything, as `torch.nn.Module.half` does."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    half = convert_float_to_float16(model, keep_io_types=True, op_block_list=[], disable_shape_infer=True)
    OnnxModel.graph_topological_sort(half.graph)  # The inputs' casts were added last.
    return half


def products_in_half(model: ModelProto) -> ModelProto:
    """Halves the matrix products, as `torch.autocast` does. Box arithmetic and masks need float32.

    ONNX Runtime folds each weight's cast when it opens the graph.
    """
    nodes = list(model.graph.node)
    del model.graph.node[:]
    for node in nodes:
        model.graph.node.extend(_between_casts(node) if node.op_type in _PRODUCTS else [node])
    return model


def _between_casts(node: NodeProto) -> Iterator[NodeProto]:
    inputs, outputs = list(node.input), list(node.output)
    node.input[:] = [name and f"{node.name}/half_input_{place}" for place, name in enumerate(inputs)]
    node.output[:] = [name and f"{node.name}/half_output_{place}" for place, name in enumerate(outputs)]
    for single, half in zip(inputs, node.input, strict=True):
        if single:  # An optional one that is left out has no name.
            yield make_node("Cast", [single], [half], to=TensorProto.FLOAT16)
    yield node
    for single, half in zip(outputs, node.output, strict=True):
        if single:
            yield make_node("Cast", [half], [single], to=TensorProto.FLOAT)
