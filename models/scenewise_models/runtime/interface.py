"""What every runtime does: it chooses the device, precision and thread counts, and opens graphs."""

import logging
import re
from abc import ABC, abstractmethod

import joblib

from scenewise_models.errors import SetupError
from scenewise_models.runtime.graphs import Graph, GraphSource

log = logging.getLogger(__name__)

MAX_CPU_WORKERS = 8
"""Each worker holds a picture's activations. Further cores are reached through the graphs' own threads."""
MAX_DECODERS = 16
"""Each decoder holds a picture at full size."""


class Runtime(ABC):
    """`device` is "auto", "cpu", "cuda" or "cuda:N". `threads` defaults to the container's CPU limit."""

    device: str
    """What is really in use: "cpu" or "cuda:N"."""
    threads: int
    cpu_precisions: tuple[str, ...]
    """What "auto" tries on a CPU, in order."""

    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise SetupError(f"Unknown device {device!r}: use auto, cpu, cuda or cuda:N.")
        if threads is not None and threads < 1:
            raise SetupError(f"The number of threads must be at least 1, not {threads}.")
        self.threads = threads or joblib.cpu_count(only_physical_cores=True)
        self.device = "cpu"
        if device.startswith("cuda") or (device == "auto" and self._built_for_cuda()):
            self.device = f"cuda:{int(device.partition(':')[2] or 0)}"
            try:
                self._start_cuda()
            except SetupError as error:
                if device != "auto":
                    raise
                log.warning("Running on the CPU. %s", error)
                self.device = "cpu"

    @property
    def on_gpu(self) -> bool:
        """On a GPU, graphs take whole batches and leave their `on_device` outputs there."""
        return self.device != "cpu"

    @property
    def workers(self) -> int:
        """How many threads should run inference at once. On a GPU, one prepares while the other runs."""
        return 2 if self.on_gpu else min(self.threads, MAX_CPU_WORKERS)

    @property
    def threads_each(self) -> int:
        """One worker's share of the cores."""
        return max(1, self.threads // self.workers)

    @property
    def decoders(self) -> int:
        """How many threads should decode pictures at once. It takes many to keep a GPU busy."""
        return min(self.threads, MAX_DECODERS) if self.on_gpu else self.workers

    @property
    def batch_size(self) -> int:
        """The default largest batch. On a CPU only the heads gain by one, and urgent work waits for it."""
        return 32 if self.on_gpu else 4

    def precisions(self, asked: str) -> tuple[str, ...]:
        """Returns the precisions to try in order. fp32 comes last, in case another is wrong here."""
        usual = ("fp16", "fp32") if self.on_gpu else self.cpu_precisions
        if asked == "int8" and asked not in usual:
            raise SetupError("int8 runs only on a CPU, with the runtime onnx. Use the precision auto.")
        return usual if asked == "auto" else tuple(dict.fromkeys([asked, "fp32"]))

    @abstractmethod
    def open(self, source: GraphSource, *, all_cores: bool = False) -> Graph:
        """Several threads may run the graph at once, each on one worker's share of the cores or on all."""

    @abstractmethod
    def _built_for_cuda(self) -> bool: ...

    @abstractmethod
    def _start_cuda(self) -> None:
        """Raises SetupError, naming the remedy, where `device` cannot be used."""
