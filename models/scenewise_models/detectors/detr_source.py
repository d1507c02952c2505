"""DETR's files: the hub's weights, and the weightless graph and class names that ship."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

import scenewise_weights
from scenewise_models.downloads import HubModel

SHIPPED = Path(scenewise_weights.__file__).parent / "detr"
GRAPH, CLASSES = "detr.onnx", "classes.json"
WEIGHTS_FILE = "model.safetensors"
DETR = HubModel(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    (WEIGHTS_FILE,),
    {WEIGHTS_FILE: "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"},
    "167 MB",
    "SCENEWISE_DETR_DIR",
)


def read_weights(folder: Path | None) -> dict[str, NDArray[np.float32]]:
    """Under the names in `detr_network`, with each batch norm folded into the convolution before it."""
    folder = DETR.locate(folder)
    DETR.verify(folder)
    weights = {
        name.removeprefix("model.")
        .replace("backbone.conv_encoder.model", "resnet")
        .replace("bbox_predictor.layers", "box_layers"): tensor
        for name, tensor in load_file(folder / WEIGHTS_FILE).items()
        if not name.endswith("num_batches_tracked")
    }
    for norm in [name.removesuffix(".running_var") for name in weights if name.endswith(".running_var")]:
        gain, bias, mean, variance = (
            weights.pop(f"{norm}.{part}") for part in ("weight", "bias", "running_mean", "running_var")
        )
        convolution = norm.replace(".bn", ".conv").replace("downsample.1", "downsample.0")
        scale = gain / np.sqrt(variance + 1e-5)
        weights[f"{convolution}.weight"] = weights[f"{convolution}.weight"] * scale[:, None, None, None]
        weights[f"{convolution}.bias"] = bias - mean * scale
    return weights
