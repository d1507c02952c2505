"""A Bench holds the servers and data that the rows share. Each is started when a row first needs it."""

import tempfile
from argparse import Namespace
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import snapshot_download

from benchmarks import synthetic
from benchmarks.peers import INFINITY, Peer, Trial
from benchmarks.servers import Infinity, Scenewise, write_infinity_model
from benchmarks.workload import Workload
from scenewise_models.backbone.source import REPOSITORY, REVISION


class SyntheticCollection(NamedTuple):
    data_dir: Path
    queries: list[str]
    exact: list[set[str]]
    """These are each query's ten best ids by exact search."""


class Bench(ExitStack):
    """`options` are the command's. Leaving the `with` block ends the servers and deletes their data."""

    def __init__(self, options: Namespace) -> None:
        super().__init__()
        self.workload = Workload(options.data)
        self.options = options
        self._scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="scenewise-benchmark-"))
        self._collections: dict[int, SyntheticCollection] = {}

    def count(self, full: int) -> int:
        return max(1, round(full * self.options.scale))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @cached_property
    def ours(self) -> Scenewise:
        return self.enter_context(Scenewise(self.folder()))

    @cached_property
    def peers(self) -> dict[str, Peer]:
        trial = Trial(
            self._backbone, self.workload.web_jpegs(self.count(8)), self.workload.queries(self.count(9))
        )
        peers = {"transformers": trial.transformers()}
        if self.options.infinity:
            peers[INFINITY] = trial.infinity(self.new_infinity, self)
        if self.options.openvino:
            peers["OpenVINO"] = trial.openvino(self.options.openvino)
        return peers

    def new_infinity(self, dtype: str) -> Infinity:
        model = write_infinity_model(self._backbone, self.folder() / "model")
        return Infinity(self.options.infinity, model, dtype)

    def collection(self, size: int) -> SyntheticCollection:
        if size not in self._collections:
            queries, folder = self.workload.queries(self.count(200)), self.folder()
            vectors = np.stack([self.ours.embed_text(query) for query in queries])
            search_id = self.ours.status()["search_id"]
            exact = synthetic.write_collection(folder, search_id, self.real_vectors, size, vectors)
            self._collections[size] = SyntheticCollection(folder, queries, exact)
        return self._collections[size]

    @cached_property
    def real_vectors(self) -> synthetic.Floats:
        return np.stack(
            [self.ours.embed_picture(one) for one in self.workload.web_jpegs(1 + self.count(150))]
        )

    @cached_property
    def _backbone(self) -> Path:
        """The peers also need the processor's files, which scenewise does not download."""
        return Path(snapshot_download(REPOSITORY, revision=REVISION))
