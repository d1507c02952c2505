"""A form is the heads' graphs with their weights filled in, at one precision. It is built once and cached."""

from pathlib import Path

from scenewise_models.compiling.cache import cached_form
from scenewise_models.model_ids import fingerprint
from scenewise_models.runtime.graphs import GRAPHS, graph_path

_RECIPE = 2
"""Raise it when the same weights would now be built differently."""


def built_form(weights: Path, cache_dir: Path | None, precision: str) -> Path:
    """The folder of the form, which is built first if the cache lacks it."""

    def build(form: Path) -> None:
        from scenewise_models.compiling.build_heads import (
            build,  # Importing onnx would add a second to each start.
        )

        build(weights, form, precision)

    sources = [*(graph_path(weights, name) for name in GRAPHS), *sorted(weights.glob("*.safetensors"))]
    name = f"heads-{precision}-{fingerprint(_RECIPE, sources)}"
    return cached_form(cache_dir, name, build)
