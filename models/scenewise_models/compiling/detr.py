"""DETR's graph with the hub's weights filled in. It is built once and cached."""

from pathlib import Path

from scenewise_models.compiling.cache import cached_form
from scenewise_models.detectors.detr_source import DETR, GRAPH, SHIPPED, read_weights
from scenewise_models.model_ids import fingerprint


def built_graph(folder: Path | None, cache_dir: Path | None, precision: str) -> Path:
    """`precision` is "fp16" or "fp32"."""

    def build(form: Path) -> None:
        import onnx

        from scenewise_models.compiling.filling import fill
        from scenewise_models.compiling.half import all_in_half

        model = onnx.load(SHIPPED / GRAPH)
        fill(model, read_weights(folder))
        onnx.save(all_in_half(model) if precision == "fp16" else model, form / GRAPH)

    name = f"detr-{precision}-{fingerprint(DETR.revision, [SHIPPED / GRAPH])}"
    return cached_form(cache_dir, name, build) / GRAPH
