"""Every operator that a GPU is given, against the CUDA provider's list of kernels.

ONNX Runtime runs one that is not listed on the CPU, with a copy each way, and says nothing.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from scenewise_models.backbone.source import SHIPPED_BACKBONE
from scenewise_models.compiling import language_graph
from scenewise_models.compiling.detr import DETR_GRAPH
from scenewise_models.compiling.half import all_in_half, products_in_half
from scenewise_models.compiling.heads import GRAPHS, NAMING_GRAPHS, graph_path
from scenewise_models.compiling.smolvlm import SHIPPED_SMOLVLM, VISION_GRAPH
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.naming.tables import names_folder
from scenewise_models.runtime.onnx_graphs import ROWS_GRAPH
from scenewise_models.runtime.trial import TRIAL_GRAPH

HALVED_BY = dict.fromkeys(
    [*(graph_path(SHIPPED_WEIGHTS, name) for name in GRAPHS), DETR_GRAPH], products_in_half
)
HALVED_BY |= {graph_path(names_folder(SHIPPED_WEIGHTS), name): products_in_half for name in NAMING_GRAPHS}
HALVED_BY |= dict.fromkeys(sorted(SHIPPED_WEIGHTS.glob("beam/*/*.onnx")), products_in_half)
HALVED_BY |= dict.fromkeys(sorted(SHIPPED_BACKBONE.glob("*.onnx")), all_in_half)
HALVED_BY[SHIPPED_SMOLVLM / VISION_GRAPH] = all_in_half


def read_kernels():
    lines = Path(__file__).with_name("cuda_kernels.txt").read_text().splitlines()
    return {
        (operator, int(version)): {
            name: types.split(",") for name, types in (one.split("=") for one in typed)
        }
        for operator, version, *typed in (line.split() for line in lines if not line.startswith("#"))
    }


def typed_nodes(model):
    """Each node that runs, with its operator's definition and the type of each of its type parameters."""
    graph = onnx.shape_inference.infer_shapes(model, check_type=True).graph
    types = {
        one.name: one.type.tensor_type.elem_type for one in [*graph.input, *graph.value_info, *graph.output]
    }
    types |= {one.name: one.data_type for one in graph.initializer}
    for node in graph.node:
        if node.op_type != "Constant":
            schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version, node.domain)
            ports = [
                *zip(schema.inputs, node.input, strict=False),
                *zip(schema.outputs, node.output, strict=False),
            ]
            yield (
                schema,
                {
                    port.type_str: onnx.TensorProto.DataType.Name(types[name]).lower()
                    for port, name in ports
                    if name
                },
            )


def without_a_kernel(model):
    kernels, missing = read_kernels(), set()
    for schema, types in typed_nodes(model):
        allowed = kernels.get((schema.name, schema.since_version))
        if allowed is None or any(types[name] not in allowed[name] for name in allowed.keys() & types):
            missing.add((schema.name, *types.values()))
    return missing


@pytest.mark.parametrize("path", HALVED_BY, ids=lambda path: path.stem)
def test_cuda_has_every_operator_in_both_precisions_and_every_product_is_halved(path):
    half = HALVED_BY[path](onnx.load(path))
    assert without_a_kernel(onnx.load(path)) == without_a_kernel(half) == set()
    products = [
        types for schema, types in typed_nodes(half) if schema.name in ("MatMul", "Gemm", "Conv", "GRU")
    ]
    assert {types["T"] for types in products} == {"float16"}


def test_cuda_has_every_operator_of_the_language_model(monkeypatch):
    """One layer of it is built, with a small vocabulary."""
    monkeypatch.setattr(language_graph, "LAYERS", 1)
    for ports in ("PAST", "PRESENT"):
        monkeypatch.setattr(language_graph, ports, getattr(language_graph, ports)[:2])

    def read(name):
        rows = 320 if "k_proj" in name or "v_proj" in name else 960
        return np.ones(960 if "norm" in name else (rows, 960), np.float32)

    model = language_graph.language_graph(read, int8=False)
    assert without_a_kernel(model) == set()
    assert without_a_kernel(all_in_half(model)) == set()


@pytest.mark.parametrize("graph", [ROWS_GRAPH, TRIAL_GRAPH], ids=["rows", "trial"])
def test_cuda_has_every_operator_of_the_runtimes_own_graphs(graph):
    assert without_a_kernel(onnx.parser.parse_model(graph)) == set()


def test_the_check_notices_a_missing_operator_and_a_missing_type():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20]>
        wrong (float[2, 2] x, int64[2, 2] n) => (float y, int64[2, 2] m) { y = Det(x)  m = MatMul(n, n) }""")
    assert without_a_kernel(model) == {("Det", "float"), ("MatMul", "int64")}
