"""A Bench holds the servers and data that the rows share. Each is started when a row first needs it."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import snapshot_download

from benchmarks import synthetic
from benchmarks.loops import SiglipLoop
from benchmarks.servers import Infinity, Scenewise, write_infinity_model
from benchmarks.workload import Workload
from scenewise_models.backbone.source import REPOSITORY, REVISION


class SyntheticCollection(NamedTuple):
    data_dir: Path
    queries: list[str]
    exact: list[set[str]]
    """These are each query's ten best ids by exact search."""


class Bench(ExitStack):
    """`scale` multiplies every count. Leaving the `with` block ends the servers and deletes their data."""

    def __init__(self, data: Path, infinity_program: Path | None, scale: float) -> None:
        super().__init__()
        self.workload = Workload(data)
        self._infinity_program, self._scale = infinity_program, scale
        self._scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="scenewise-benchmark-"))
        self._collections: dict[int, SyntheticCollection] = {}

    def count(self, full: int) -> int:
        return max(1, round(full * self._scale))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @cached_property
    def ours(self) -> Scenewise:
        return self.enter_context(Scenewise(self.folder()))

    @cached_property
    def loop(self) -> SiglipLoop:
        loop = SiglipLoop(self._backbone)
        loop.embed_pictures(self.workload.web_jpegs(1))
        loop.embed_text("a photo")
        return loop

    def new_infinity(self) -> Infinity | None:
        if self._infinity_program is None:
            return None
        return Infinity(self._infinity_program, write_infinity_model(self._backbone, self.folder() / "model"))

    def with_infinity(self, measure: Callable[[Infinity], float]) -> dict[str, Callable[[], float]]:
        """Return the measurement under Infinity's name, or an empty dict if Infinity is not installed."""
        server = self.infinity
        if server is None:
            return {}

        def measure_awake() -> float:
            with server.awake():
                return measure(server)

        return {"Infinity": measure_awake}

    def collection(self, size: int) -> SyntheticCollection:
        if size not in self._collections:
            queries, folder = self.workload.queries(self.count(200)), self.folder()
            vectors = np.stack([self.ours.embed_text(query) for query in queries])
            search_id = self.ours.status()["search_id"]
            exact = synthetic.write_collection(folder, search_id, self._real_vectors, size, vectors)
            self._collections[size] = SyntheticCollection(folder, queries, exact)
        return self._collections[size]

    @cached_property
    def _real_vectors(self) -> synthetic.Floats:
        return np.stack(
            [self.ours.embed_picture(one) for one in self.workload.web_jpegs(1 + self.count(150))]
        )

    @cached_property
    def _backbone(self) -> Path:
        """The peers also need the processor's files, which scenewise does not download."""
        return Path(snapshot_download(REPOSITORY, revision=REVISION))

    @cached_property
    def infinity(self) -> Infinity | None:
        server = self.new_infinity()
        if server is None:
            return None
        [photo], [query] = self.workload.web_jpegs(1), self.workload.queries(1)
        with self.enter_context(server).awake():
            found = server.embed_picture(photo), server.embed_text(query)
        expected = self.loop.embed_pictures([photo])[0], self.loop.embed_text(query)
        cosines = [float(a @ b / np.linalg.norm(b)) for a, b in zip(found, expected, strict=True)]
        if min(cosines) < 0.99:
            raise SystemExit(
                f"Infinity's picture and text vectors are wrong: cosines {cosines} with transformers."
            )
        return server
