"""Opens the runtime that the options name."""

from scenewise_models.errors import needs_library
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.interface import Runtime
from scenewise_models.runtime.onnx_runtime import OnnxRuntime


def open_runtime(options: EngineOptions) -> Runtime:
    if options.runtime == "onnx":
        return OnnxRuntime(options.device, options.threads)
    with needs_library("The runtime torch", 'Run `pip install ".[train]"`.'):
        from scenewise_models.runtime.torch_runtime import TorchRuntime
    return TorchRuntime(options.device, options.threads)
