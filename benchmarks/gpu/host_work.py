"""Measures on a CPU what a photo would cost the host of a GPU: its time outside the graphs, and bytes copied.

The heads take the GPU's route, with whole batches and I/O binding. Launching kernels is not counted.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np

from benchmarks.table import HEADER, Line
from scenewise_models.evaluation.splits import read_split
from scenewise_models.manifest import SHIPPED_WEIGHTS
from scenewise_models.naming.tables import NameTables, names_folder
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.graphs import Array, Graph, GraphSource
from scenewise_models.runtime.onnx_runtime import OnnxRuntime
from scenewise_models.serving.backbone import Backbone, PictureFeatures
from scenewise_models.serving.heads import ServedHeads

SEARCH, NAMING, DRAFTS, REST = STAGES = ("the beam search", "names and kind", "drafts", "the rest")
_DEVICE, _PASSES = "device", 3


class MeteredRuntime(OnnxRuntime):
    """Counts CPU time and copied bytes, each for the innermost stage that is running."""

    on_gpu = True

    def __init__(self) -> None:
        super().__init__("cpu", threads=1)
        self.seconds, self.bytes, self._stage, self._since = dict[str, float](), Counter[str](), REST, 0.0

    def start(self) -> None:
        self.seconds, self._since = dict.fromkeys([*STAGES, _DEVICE], 0.0), time.thread_time()
        self.bytes.clear()

    def enter(self, stage: str) -> str:
        """Returns the stage that it leaves."""
        left, now = self._stage, time.thread_time()
        self.seconds[left] += now - self._since
        self._stage, self._since = stage, now
        return left

    def charge(self, stage: str, owner: object, method: str) -> None:
        call: Callable = getattr(owner, method)

        def charged(*arguments: Any) -> Any:
            left = self.enter(stage)
            result = call(*arguments)
            self.enter(left)
            return result

        setattr(owner, method, charged)

    def session(self, *arguments: Any, **options: Any) -> Any:
        session = super().session(*arguments, **options)
        self.charge(_DEVICE, session, "run_with_iobinding")
        return session

    def open(self, source: GraphSource, *, all_cores: bool = False) -> Graph:
        graph: Any = super().open(source)
        inputs = set(graph.inputs) - {"tokens"}  # A GPU's backbone leaves them on the device.

        def counted(**arrays: Array) -> Sequence[Array]:
            outputs = graph(**arrays)
            copied = [*outputs, *(arrays[name] for name in inputs)]
            self.bytes[self._stage] += sum([one.nbytes for one in copied if type(one) is np.ndarray])
            return outputs

        return counted


def host_work(files: Sequence[bytes], size: int) -> list[Line]:
    """Each time is the median over several passes through the files' batches."""
    backbone, runtime = Backbone(EngineOptions(), OnnxRuntime("cpu", threads=1)), MeteredRuntime()
    heads = ServedHeads(
        SHIPPED_WEIGHTS, NameTables.load(names_folder(SHIPPED_WEIGHTS)), None, "fp32", runtime
    )
    for stage, owner, method in [
        (SEARCH, heads.writer.search, "decoding"),
        (SEARCH, heads.writer.search, "run"),
        (NAMING, heads.recogniser, "recognise"),
        (DRAFTS, heads.writer, "_drafts"),
    ]:
        runtime.charge(stage, owner, method)
    pixels = np.stack([decode(file).pixels for file in files])
    batches = [(backbone.pictures(one), one) for one in np.split(pixels, range(size, len(pixels), size))]

    def describe(features: PictureFeatures, pictures: np.ndarray) -> None:
        found, sizes = heads.detector((), *features), [(640, 480)] * len(pictures)
        heads.scenes(features, found, heads.detector.names, sizes, pixels=list(pictures))

    passes = []
    for _ in range(_PASSES):
        runtime.start()
        for batch in batches:
            describe(*batch)
        runtime.enter(REST)
        passes.append(runtime.seconds)
    return [
        line
        for stage in STAGES
        for line in (
            Line(
                f"Host time: {stage}", "ms a photo", 1e3 * median(one[stage] for one in passes) / len(files)
            ),
            Line(f"Copied: {stage}", "kB a photo", runtime.bytes[stage] / 1e3 / len(files)),
        )
    ]


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--split", default="coco/test", help="the photos (default: coco/test)")
@click.option("--photos", type=click.IntRange(1), default=128, help="how many of them (default: 128)")
def main(data: Path, split: str, photos: int) -> None:
    files = [photo.path.read_bytes() for photo in read_split(data, split, photos).photos if photo.path]
    print(HEADER, *host_work(files, MeteredRuntime().batch_size), sep="\n")


if __name__ == "__main__":
    main()
