"""The heads' graphs, compiled from a weights folder on first use."""

from functools import cache
from pathlib import Path

from scenewise_models.captioning.decoding import Memory, context_names, for_branches
from scenewise_models.compiling.cache import compiled
from scenewise_models.manifest import SHIPPED_WEIGHTS, Manifest
from scenewise_models.model_ids import fingerprint
from scenewise_models.naming.tables import TABLES_FILE, names_folder
from scenewise_models.runtime.graphs import GraphSource, TorchFunction
from scenewise_models.scene.scene_graphs import BRANCHES

GRAPHS = (
    "detector",
    "regions",
    "relations",
    "search_picture",
    "search_text",
    *(f"{branch}_memory" for branch in BRANCHES),
)
NAMING_GRAPHS = ("name_products", "box_vectors")
BEAM_GRAPHS = ("start", "step")
"""These fit any vocabulary, so the shipped ones serve every weights folder."""
ON_DEVICE = {"patches", "features", *Memory._fields, "state", "trust", "next_state"}
ON_DEVICE |= {*context_names(len(BRANCHES), copies=True), *for_branches(["attention"], len(BRANCHES))}
_RECIPE = 5
"""Raise it when the same weights would now be built differently."""


def graph_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.onnx"


def beam_folder(name_nodes: int) -> Path:
    """Returns the folder of BEAM_GRAPHS for decoders that copy so many names."""
    return SHIPPED_WEIGHTS / "beam" / f"{name_nodes}_names"


def head_sources(
    weights: Path, cache_dir: Path | None, precision: str, device: str
) -> dict[str, GraphSource]:
    """Returns a source for each of GRAPHS, NAMING_GRAPHS and BEAM_GRAPHS."""
    names, beam = names_folder(weights), beam_folder(Manifest.load(weights).name_nodes)
    graphs = {graph_path(weights, name): weights for name in GRAPHS}
    graphs |= {graph_path(names, name): names for name in NAMING_GRAPHS}
    graphs |= {graph_path(beam, name): weights for name in BEAM_GRAPHS}

    def build(folder: Path) -> None:
        from scenewise_models.compiling.build_heads import build  # onnx takes a second to import.

        build(graphs, folder, precision)

    @cache
    def folder() -> Path:
        files = [*graphs, *sorted(weights.glob("*.safetensors")), names / TABLES_FILE]
        return compiled(cache_dir, f"heads-{precision}-{fingerprint(_RECIPE, files)}", build)

    @cache
    def functions() -> dict[str, TorchFunction]:
        from scenewise_models.networks.head_functions import beam_functions, head_functions
        from scenewise_models.networks.heads import Heads
        from scenewise_models.networks.naming import Naming

        heads, naming = Heads.load(weights).to(device), Naming.load(names).to(device)
        return head_functions(heads) | beam_functions(heads) | naming.functions()

    def source(name: str) -> GraphSource:
        # Only the products are halved, since box arithmetic and its small constants need float32.
        return GraphSource(
            lambda: graph_path(folder(), name),
            lambda: functions()[name]._replace(autocast=precision == "fp16"),
            ON_DEVICE,
        )

    return {graph.stem: source(graph.stem) for graph in graphs}
