"""An ONNX Runtime session as a `Graph`: plainly on a CPU, and through I/O binding on a GPU."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise_models.runtime.graphs import Array, Graph

ROWS_GRAPH = """<ir_version: 9, opset_import: ["": 20]>
rows (float[] table, int64[n] rows) => (float[] values) { values = Gather(table, rows) }"""
_FULL = re.compile(
    r"Failed to allocate memory|out of memory|ALLOC(ATION)?_FAILED|smaller than requested bytes"
)
"""ONNX Runtime has no error type for a full device. These are its own words, and NVIDIA's libraries'."""


class SessionGraph:
    def __init__(self, session: Any) -> None:
        self._session = session
        self.inputs = [port.name for port in session.get_inputs()]
        self._outputs = [port.name for port in session.get_outputs()]

    def __call__(self, **arrays: Array) -> Sequence[Array]:
        try:
            return self._run({name: arrays[name] for name in self.inputs})
        except Exception as error:
            if _FULL.search(str(error)):
                raise MemoryError(str(error)) from None
            raise

    def _run(self, inputs: dict[str, Array]) -> list[Any]:
        return self._session.run(self._outputs, inputs)


class DeviceArray:
    """An OrtValue, with as much of a torch tensor's interface as `Array` asks for."""

    def __init__(self, value: Any, rows_graph: Graph) -> None:
        self.value, self._rows_graph = value, rows_graph

    def __getitem__(self, rows: NDArray[np.int64]) -> "DeviceArray":
        return self._rows_graph(table=self, rows=rows)[0]

    def numpy(self, *, force: bool) -> NDArray[np.float32]:
        return self.value.numpy()


class BoundGraph(SessionGraph):
    """Leaves the outputs `on_device` there. `rows_graph` runs ROWS_GRAPH, and is by default this graph."""

    def __init__(
        self, session: Any, device: str, on_device: Collection[str], rows_graph: Graph | None = None
    ) -> None:
        super().__init__(session)
        kind, _, index = device.partition(":")
        self._device, self._rows_graph = (kind, int(index or 0)), rows_graph or self
        self._on_device = on_device

    def _run(self, inputs: dict[str, Array]) -> list[Any]:
        binding = self._session.io_binding()  # One for each call, since threads share the session.
        for name, array in inputs.items():
            if isinstance(array, DeviceArray):
                binding.bind_ortvalue_input(name, array.value)
            else:
                binding.bind_cpu_input(name, np.asarray(array, order="C"))
        for name in self._outputs:
            binding.bind_output(name, *(self._device if name in self._on_device else ("cpu", 0)))
        binding.synchronize_inputs()
        self._session.run_with_iobinding(binding)
        return [
            DeviceArray(value, self._rows_graph) if name in self._on_device else value.numpy()
            for name, value in zip(self._outputs, binding.get_outputs(), strict=True)
        ]
