"""Regenerates DETR's shipped graph: python -m scenewise_models.compiling.export_detr"""

import onnx
import onnx_ir as ir
import torch
from safetensors.torch import load_file

from scenewise_models.compiling.detr import DETR, DETR_GRAPH, DETR_WEIGHTS
from scenewise_models.compiling.tracing import trace
from scenewise_models.networks.detr import DetrNetwork


def export_detr() -> None:
    checkpoint = DETR.verified(None) / DETR_WEIGHTS
    network = DetrNetwork(checkpoint)
    pixels = torch.zeros(2, 96, 128, 3, dtype=torch.uint8), {0: "batch", 1: "height", 2: "width"}
    model = ir.from_proto(trace(network, {"pixels": pixels}, network.outputs))
    # transformers renames weights as it loads them. Their values tell which of the hub's each one is.
    hub_names = {tensor.numpy().tobytes(): name for name, tensor in load_file(checkpoint).items()}
    weights = network.state_dict()
    for weight in model.graph.inputs[1:]:
        weight.name = hub_names[weights[str(weight.name)].numpy().tobytes()]
    onnx.save(ir.to_proto(model), DETR_GRAPH)


if __name__ == "__main__":
    export_detr()
