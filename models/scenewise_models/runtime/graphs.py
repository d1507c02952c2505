"""A graph is a network as serving calls it on either runtime: named arrays go in, and a tuple comes out."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = Any
"""A NumPy array, or a tensor on the runtime's device. Serving can only index the latter by an array of
rows, pass it to a graph, or fetch it with `on_host`."""


class Graph(Protocol):
    def __call__(self, **arrays: Array) -> Sequence[Array]:
        """Reads the arrays that it needs, and ignores the rest. Raises MemoryError if the device is full."""


class TorchFunction(NamedTuple):
    """A function of tensors, with the names that its inputs and outputs have as a graph."""

    call: Callable[..., Sequence[Any]]
    inputs: Sequence[str]
    outputs: Sequence[str]
    autocast: bool = False
    """Its matrix products run in half precision, and the rest in float32."""


class GraphSource(NamedTuple):
    """What a model gives a runtime in order to open a graph. Each runtime calls only what it needs."""

    onnx_file: Callable[[], Path]
    torch_function: Callable[[], TorchFunction]
    on_device: Collection[str] = ()
    """The outputs that only other graphs read, which therefore stay on a GPU."""


def on_host(array: Array) -> NDArray:
    return array if isinstance(array, np.ndarray) else array.numpy(force=True)


def opened_on_first_use(open_graph: Callable[[], Graph]) -> Graph:
    graph, opening = cache(open_graph), Lock()

    def run(**arrays: Array) -> Sequence[Array]:
        with opening:
            opened = graph()
        return opened(**arrays)

    return run


def row_by_row(graph: Graph) -> Graph:
    """Runs each row of a batch alone. An array with no axes is shared by all rows."""

    def run(**arrays: NDArray) -> Sequence[NDArray]:
        count = max(len(array) for array in arrays.values() if array.ndim)
        if count == 1:
            return graph(**arrays)
        rows = [
            graph(**{name: array[row : row + 1] if array.ndim else array for name, array in arrays.items()})
            for row in range(count)
        ]
        return [np.concatenate(output) for output in zip(*rows, strict=True)]

    return run
