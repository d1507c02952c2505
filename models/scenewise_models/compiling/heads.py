"""The heads' graphs, compiled from a weights folder on first use."""

from functools import cache
from pathlib import Path

from scenewise_models.compiling.cache import compiled
from scenewise_models.model_ids import fingerprint
from scenewise_models.naming.tables import TABLES_FILE, names_folder
from scenewise_models.runtime.graphs import GraphSource, TorchFunction
from scenewise_models.scene.scene_graphs import BRANCHES

STEPS = tuple(f"{branch}_step" for branch in BRANCHES)
GRAPHS = (
    "detector",
    "regions",
    "relations",
    "search_picture",
    "search_text",
    *(f"{branch}_memory" for branch in BRANCHES),
    *STEPS,
)
NAMING_GRAPHS = ("name_products", "box_vectors")
_ON_DEVICE = ("patches", "features", "values", "keys", "padding", "summary", "state", "next_state")
_RECIPE = 3
"""Raise it when the same weights would now be built differently."""


def graph_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.onnx"


def head_sources(
    weights: Path, cache_dir: Path | None, precision: str, device: str
) -> dict[str, GraphSource]:
    """Returns a source for each of GRAPHS and NAMING_GRAPHS."""
    folders = dict.fromkeys(GRAPHS, weights) | dict.fromkeys(NAMING_GRAPHS, names_folder(weights))
    graphs = [graph_path(folder, name) for name, folder in folders.items()]

    def build(folder: Path) -> None:
        from scenewise_models.compiling.build_heads import build  # onnx takes a second to import.

        build(graphs, folder, precision)

    @cache
    def folder() -> Path:
        files = [*graphs, *sorted(weights.glob("*.safetensors")), names_folder(weights) / TABLES_FILE]
        return compiled(cache_dir, f"heads-{precision}-{fingerprint(_RECIPE, files)}", build)

    @cache
    def functions() -> dict[str, TorchFunction]:
        from scenewise_models.networks.head_functions import head_functions
        from scenewise_models.networks.heads import Heads
        from scenewise_models.networks.naming import Naming

        naming = Naming.load(names_folder(weights)).to(device)
        return head_functions(Heads.load(weights).to(device)) | naming.functions()

    def source(name: str) -> GraphSource:
        # Only the products are halved, since box arithmetic and its small constants need float32.
        return GraphSource(
            lambda: graph_path(folder(), name),
            lambda: functions()[name]._replace(autocast=precision == "fp16"),
            _ON_DEVICE,
        )

    return {name: source(name) for name in folders}
