"""DETR's graph, with the hub's weights filled in on first use."""

from pathlib import Path

from safetensors.numpy import load_file

import scenewise_weights
from scenewise_models.compiling.cache import compiled
from scenewise_models.downloads import HubModel
from scenewise_models.model_ids import fingerprint
from scenewise_models.runtime.graphs import GraphSource, TorchFunction

DETR_GRAPH = Path(scenewise_weights.__file__).parent / "detr" / "detr.onnx"
DETR_CLASSES = DETR_GRAPH.with_name("classes.json")
DETR_WEIGHTS = "model.safetensors"
DETR = HubModel(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    (DETR_WEIGHTS,),
    {DETR_WEIGHTS: "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"},
    "167 MB",
    "SCENEWISE_DETR_DIR",
)


def detr_source(detr_dir: Path | None, cache_dir: Path | None, precision: str, device: str) -> GraphSource:
    """`precision` is "fp16" or "fp32"."""

    def build(folder: Path) -> None:
        import onnx

        from scenewise_models.compiling.filling import fill
        from scenewise_models.compiling.half import products_in_half

        model = onnx.load(DETR_GRAPH)
        fill(model, load_file(DETR.verified(detr_dir) / DETR_WEIGHTS))
        onnx.save(products_in_half(model) if precision == "fp16" else model, folder / DETR_GRAPH.name)

    def function() -> TorchFunction:
        from scenewise_models.networks.detr import DetrNetwork

        network = DetrNetwork(DETR.verified(detr_dir) / DETR_WEIGHTS).to(device)
        return TorchFunction(network, ["pixels"], network.outputs, autocast=precision == "fp16")

    name = f"detr-{precision}-{fingerprint(DETR.revision, [DETR_GRAPH])}"
    return GraphSource(lambda: compiled(cache_dir, name, build) / DETR_GRAPH.name, function)
