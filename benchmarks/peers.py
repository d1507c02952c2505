"""Each peer runs in the fastest of its settings that give right vectors, which a short trial finds."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from benchmarks.loops import SiglipLoop
from benchmarks.openvino_loop import OpenVinoLoop
from benchmarks.servers import Infinity
from benchmarks.timing import batched_rate, in_turn, latencies, rate
from scenewise_models.naming.tables import unit
from scenewise_models.serving.backbone import LEAST_REFERENCE_COSINE

INFINITY = "Infinity"
BATCH_SIZES = (1, 8)
_TRIAL_ROUNDS = 3


@dataclass(frozen=True)
class Setting:
    """One way to run a peer."""

    name: str
    embed_picture: Callable[[bytes], np.ndarray]
    embed_text: Callable[[str], np.ndarray]
    rate_of: Callable[[Sequence[bytes]], float]
    awake: Callable[[], AbstractContextManager] = nullcontext

    def index_rate(self, photos: Sequence[bytes]) -> float:
        with self.awake():
            return self.rate_of(photos)

    def query_times(self, queries: Sequence[str]) -> list[float]:
        with self.awake():
            return latencies(self.embed_text, queries)


@dataclass(frozen=True)
class Peer:
    indexing: Setting
    querying: Setting


def torch_precisions() -> dict[str, torch.dtype]:
    """A CPU with no instructions for bf16 would imitate them, many times more slowly."""
    has_bf16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return {"fp32": torch.float32} | ({"bf16": torch.bfloat16} if has_bf16 else {})


class Trial:
    """It reports each setting's figures on standard error."""

    def __init__(self, backbone: Path, photos: Sequence[bytes], queries: Sequence[str]) -> None:
        self._backbone, self._photos, self._queries = backbone, photos, queries
        self._exact = SiglipLoop(backbone)
        self._expected = self._vectors(next(_batch_sizes("fp32", self._exact)))

    def transformers(self) -> Peer:
        loops = {
            name: self._exact if name == "fp32" else SiglipLoop(self._backbone, dtype=dtype)
            for name, dtype in torch_precisions().items()
        }
        return self._best(
            [one for name in loops for one in _batch_sizes(f"transformers, {name}", loops[name])]
        )

    def openvino(self, installed_in: Path) -> Peer:
        loop = OpenVinoLoop(self._exact, installed_in, self._photos[0])
        return self._best(list(_batch_sizes(f"OpenVINO, {loop.precision}", loop)))

    def infinity(self, new_server: Callable[[str], Infinity], servers: ExitStack) -> Peer:
        """On a CPU, Infinity runs a picture model in fp32 whatever `--dtype` says, unless that is int8."""
        settings = []
        for name, dtype in (("fp32", "float32"), ("int8", "int8")):
            server = servers.enter_context(new_server(dtype))
            server.sleep()
            calls = server.embed_picture, server.embed_text, partial(rate, server.embed_picture)
            settings.append(Setting(f"{INFINITY}, {name}", *calls, server.awake))
        return self._best(settings)

    def _best(self, settings: Sequence[Setting]) -> Peer:
        right = [one for one in settings if self._is_right(one)]
        if not right:
            raise SystemExit(f"{settings[0].name} gives wrong vectors.")
        rates = in_turn({one: partial(one.index_rate, self._photos) for one in right}, _TRIAL_ROUNDS)
        times = {one: median(one.query_times(self._queries)) for one in right}
        for one in right:
            print(f"{one.name}: {rates[one]:.3g} photos/s; {times[one]:.3g} ms a query.", file=sys.stderr)
        return Peer(max(right, key=rates.get), min(right, key=times.get))

    def _is_right(self, setting: Setting) -> bool:
        """The bar is the one below which scenewise gives up its own int8."""
        cosines = np.vecdot(self._vectors(setting), self._expected)
        if cosines.min() < LEAST_REFERENCE_COSINE:
            print(f"{setting.name} is left out: its cosines with fp32 are {cosines}.", file=sys.stderr)
        return cosines.min() >= LEAST_REFERENCE_COSINE

    def _vectors(self, setting: Setting) -> np.ndarray:
        with setting.awake():
            return unit(
                np.stack([setting.embed_picture(self._photos[0]), setting.embed_text(self._queries[0])])
            )


def _batch_sizes(name: str, loop: SiglipLoop | OpenVinoLoop) -> Iterator[Setting]:
    for size in BATCH_SIZES:
        rate_of = partial(batched_rate, loop.embed_pictures, size=size)
        yield Setting(
            f"{name}, batches of {size}",
            lambda photo: loop.embed_pictures([photo])[0],
            loop.embed_text,
            rate_of,
        )
