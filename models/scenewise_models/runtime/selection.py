"""Opens the runtime that the options name."""

from scenewise_models.errors import needs_library
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.interface import BaseRuntime
from scenewise_models.runtime.onnx_runtime import Runtime


def open_runtime(options: EngineOptions) -> BaseRuntime:
    if options.runtime == "onnx":
        return Runtime(options.device, options.threads)
    with needs_library("The runtime torch", 'Run `pip install ".[train]"`.'):
        from scenewise_models.runtime.torch_runtime import TorchRuntime
    return TorchRuntime(options.device, options.threads)
