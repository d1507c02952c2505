"""The default runtime, and the one place that opens ONNX Runtime sessions."""

from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from scenewise_models.errors import SetupError
from scenewise_models.runtime.graphs import Graph, GraphSource
from scenewise_models.runtime.interface import Runtime
from scenewise_models.runtime.onnx_graphs import ROWS_GRAPH, BoundGraph, SessionGraph
from scenewise_models.runtime.trial import TRIAL_GRAPH, try_device

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class OnnxRuntime(Runtime):
    cpu_precisions = ("int8", "fp32")

    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        self._ort = _import_onnxruntime()
        super().__init__(device, threads)

    def open(self, source: GraphSource, *, all_cores: bool = False) -> Graph:
        session = self.session(source.onnx_file(), all_cores=all_cores)
        if self.on_gpu:
            return BoundGraph(session, self.device, source.on_device, self._rows_graph)
        return SessionGraph(session)

    def session(
        self, model: Path | str | bytes, *, all_cores: bool = False, keeps_memory: bool = True
    ) -> "InferenceSession":
        """With `keeps_memory`, it holds for good what its largest input needed, and reuses that."""
        options = self._ort.SessionOptions()
        options.enable_cpu_mem_arena = options.enable_mem_pattern = keeps_memory
        options.intra_op_num_threads = self.threads if all_cores else self.threads_each
        # Spinning between operators spares a lone caller the wait for threads to wake. It would take a core
        # from another worker under load, and burn CPU once the run has ended.
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(all_cores)))
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 3
        if self.device == "cpu":
            # That fused kernel takes six times as long as the addition and the norm that it replaces.
            return self._ort.InferenceSession(
                model, options, [CPU], disabled_optimizers=["SkipLayerNormFusion"]
            )
        cuda = {"device_id": self.device.partition(":")[2], "cudnn_conv_algo_search": "HEURISTIC"}
        # Left to itself, ONNX Runtime moves to the CPU without raising: as it opens, and after a failed run.
        session = self._ort.InferenceSession(model, options, [(CUDA, cuda), CPU], enable_fallback=False)
        if CUDA not in session.get_providers():
            raise SetupError("its libraries did not load")
        return session

    @cached_property
    def _rows_graph(self) -> BoundGraph:
        return BoundGraph(self._parsed(ROWS_GRAPH), self.device, ["values"])

    def _parsed(self, graph: str) -> "InferenceSession":
        import onnx.parser

        return self.session(onnx.parser.parse_model(graph).SerializeToString())

    def _built_for_cuda(self) -> bool:
        return CUDA in self._ort.get_available_providers()

    def _start_cuda(self) -> None:
        if not self._built_for_cuda():
            raise SetupError(
                "This ONNX Runtime has no CUDA. Run `pip uninstall onnxruntime`, then "
                '`pip install ".[gpu]"`; or use the runtime torch.'
            )
        self._ort.preload_dlls()  # Finds CUDA and cuDNN where pip installed them.
        self._ort.set_default_logger_severity(3)  # It would warn, for each graph, that CUDA is no plug-in.
        try_device(self.device, lambda x, w: SessionGraph(self._parsed(TRIAL_GRAPH))(x=x, w=w)[0])


def _import_onnxruntime() -> ModuleType:
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(
            f'ONNX Runtime is not usable ({error}). Run `pip install ".[cpu]"`, or ".[gpu]" for CUDA.'
        ) from error
    onnxruntime.disable_telemetry_events()  # Older Windows builds do not read ORT_DISABLE_TELEMETRY.
    return onnxruntime
