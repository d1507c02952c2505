"""A graph is a network as serving calls it, on either runtime: named arrays in, named arrays out."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

BRANCHES = ("semantic", "spatial")
STEPS = tuple(f"{branch}_step" for branch in BRANCHES)
GRAPHS = (
    "detector",
    "regions",
    "relations",
    "search_picture",
    "search_text",
    "grounding",
    "confidence",
    *(f"{branch}_memory" for branch in BRANCHES),
    *STEPS,
)
RESIDENT = frozenset(
    ["tokens", "patches", "features", "values", "keys", "padding", "summary", "state", "next_state"]
)
"""The outputs that only other graphs read, which therefore stay on a GPU. All others are NumPy arrays."""

Resident = Any
"""A float32 array on the runtime's device. On a GPU it can only be indexed by an array of rows, passed to
a graph, or fetched by `on_host`."""
Arrays = dict[str, Any]
"""A graph's inputs or outputs, named as the fields of the torch networks' own types are."""


class Graph(Protocol):
    def __call__(self, **arrays: Any) -> Arrays:
        """Picks, by name, the arrays that it reads. Raises MemoryError where the device is full."""


def graph_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.onnx"


def on_host(array: Resident) -> NDArray:
    return array if isinstance(array, np.ndarray) else array.numpy(force=True)


def row_by_row(graph: Graph) -> Graph:
    """Runs each row of a batch alone. An array with no axes is shared by all."""

    def run(**arrays: NDArray) -> Arrays:
        count = max(len(array) for array in arrays.values() if array.ndim)
        if count == 1:
            return graph(**arrays)
        rows = [
            graph(**{name: array[row : row + 1] if array.ndim else array for name, array in arrays.items()})
            for row in range(count)
        ]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    return run
