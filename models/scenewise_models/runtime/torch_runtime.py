"""The runtime that calls the torch modules themselves, for GPUs on which ONNX Runtime has no CUDA."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from scenewise_models.runtime.graphs import Array, Graph, GraphSource, TorchFunction
from scenewise_models.runtime.interface import Runtime
from scenewise_models.runtime.torch_device import choose_device, memory_errors


class TorchRuntime(Runtime):
    cpu_precisions = ("fp32",)

    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        super().__init__(device, threads)
        torch.set_num_threads(self.threads_each)

    def open(self, source: GraphSource, *, all_cores: bool = False) -> Graph:
        on_device = source.on_device if self.on_gpu else ()
        return torch_graph(source.torch_function(), torch.device(self.device), on_device)

    def _built_for_cuda(self) -> bool:
        return torch.cuda.is_available()

    def _start_cuda(self) -> None:
        choose_device(self.device)


def torch_graph(function: TorchFunction, device: torch.device, on_device: Collection[str] = ()) -> Graph:
    """Training uses this too, to run the served code on networks that it holds in memory."""

    def result(name: str, tensor: Tensor) -> Array:
        tensor = tensor.float() if tensor.is_floating_point() else tensor
        return tensor if name in on_device else tensor.numpy(force=True)

    def run(**arrays: Array) -> Sequence[Array]:
        with memory_errors(), torch.no_grad(), torch.autocast(device.type, torch.half, function.autocast):
            outputs = function.call(*(torch.as_tensor(arrays[one], device=device) for one in function.inputs))
            return [result(name, one) for name, one in zip(function.outputs, outputs, strict=True)]

    return run
