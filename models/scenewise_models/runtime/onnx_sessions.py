"""An ONNX Runtime session as a `Graph`: plainly on a CPU, and through I/O binding on a GPU."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenewise_models.runtime.graphs import RESIDENT, Arrays

ROWS_GRAPH = """<ir_version: 9, opset_import: ["": 20]>
rows (float[] table, int64[n] rows) => (float[] values) { values = Gather(table, rows) }"""
_FULL = re.compile(
    r"Failed to allocate memory|out of memory|ALLOC(ATION)?_FAILED|smaller than requested bytes"
)
"""ONNX Runtime has no type for it. These are its arena's words, CUDA's, and cuBLAS's and cuDNN's."""


class SessionGraph:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._inputs = [port.name for port in session.get_inputs()]
        self._outputs = [port.name for port in session.get_outputs()]

    def __call__(self, **arrays: Any) -> Arrays:
        try:
            results = self._run({name: arrays[name] for name in self._inputs})
        except Exception as error:
            if _FULL.search(str(error)):
                raise MemoryError(str(error)) from None
            raise
        return dict(zip(self._outputs, results, strict=True))

    def _run(self, inputs: Arrays) -> list[Any]:
        return self._session.run(self._outputs, inputs)


class DeviceArray:
    """An OrtValue, with as much of a torch tensor's interface as `Resident` asks for."""

    def __init__(self, value: Any, rows_graph: Callable[..., Arrays]) -> None:
        self.value, self._rows_graph = value, rows_graph

    def __getitem__(self, rows: NDArray[np.int64]) -> "DeviceArray":
        return self._rows_graph(table=self, rows=rows)["values"]

    def numpy(self, *, force: bool) -> NDArray[np.float32]:
        return self.value.numpy()


class BoundGraph(SessionGraph):
    """Leaves the RESIDENT outputs on `device`. `rows_graph` is ROWS_GRAPH there, unless this is that."""

    def __init__(self, session: Any, device: str, rows_graph: "BoundGraph | None" = None) -> None:
        super().__init__(session)
        kind, _, index = device.partition(":")
        self._device, self._rows_graph = (kind, int(index or 0)), rows_graph or self

    def _run(self, inputs: Arrays) -> list[Any]:
        binding = self._session.io_binding()  # One for each call, since threads share the session.
        for name, array in inputs.items():
            if isinstance(array, DeviceArray):
                binding.bind_ortvalue_input(name, array.value)
            else:
                binding.bind_cpu_input(name, np.require(array, requirements="C"))
        for name in self._outputs:
            binding.bind_output(name, *(self._device if name in RESIDENT else ("cpu", 0)))
        binding.synchronize_inputs()
        self._session.run_with_iobinding(binding)
        return [
            DeviceArray(value, self._rows_graph) if name in RESIDENT else value.numpy()
            for name, value in zip(self._outputs, binding.get_outputs(), strict=True)
        ]
