"""The backbone as it is served, on either runtime."""

import ctypes
import logging
import sys
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tqdm import tqdm

from scenewise_models.backbone.source import REVISION, SHIPPED_BACKBONE
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.compiling.backbone import (
    REFERENCE,
    REFERENCE_TEXT,
    TOKEN_TABLE,
    token_files,
    tower_sources,
)
from scenewise_models.compiling.cache import compiled
from scenewise_models.errors import SetupError
from scenewise_models.model_ids import fingerprint
from scenewise_models.options import TOWERS, EngineOptions, Tower
from scenewise_models.runtime.graphs import Array, Graph, GraphSource, row_by_row
from scenewise_models.runtime.interface import Runtime

log = logging.getLogger(__name__)

LEAST_REFERENCE_COSINE = 0.97


class MergeDistances(NamedTuple):
    picture: float
    text: float


MERGE_DISTANCES = {"int8": MergeDistances(picture=0.17, text=0.12)}
"""int8 is the fast precision, so it also merges similar tokens."""
NO_MERGING = MergeDistances(-1, -1)
"""No two tokens are that close."""


class PictureFeatures(NamedTuple):
    tokens: Array
    """[B, 196, 2304]: after blocks 4, 8 and 12."""
    pooled: NDArray[np.float32]
    """[B, 768], not normalised."""


class TextFeatures(NamedTuple):
    embeddings: NDArray[np.float32]
    """[B, 64, 768]: rows of the token table. The tower's own states at these positions barely vary."""
    lengths: NDArray[np.int64]
    """[B]: how many rows are real tokens', the end token included."""
    pooled: NDArray[np.float32]
    """[B, 768], not normalised."""


class Backbone:
    """It is thread-safe. The `towers` are open and warm once it is built, and another opens on first use."""

    def __init__(self, options: EngineOptions, runtime: Runtime, towers: Sequence[Tower] = TOWERS) -> None:
        self._options, self._runtime, self._opening = options, runtime, Lock()
        self._precisions = list(runtime.precisions(options.precision))
        self._sources = self._tower_sources()
        self._towers: dict[Tower, Graph] = {}
        self._lone_picture_tower: Graph | None = None
        while closed := [name for name in towers if name not in self._towers]:
            self._tower(closed[0])

    @property
    def precision(self) -> str:
        """What is really in use."""
        return self._precisions[0]

    def use_all_cores_when_alone(self) -> None:
        """Opens a second picture tower that finishes one picture sooner. Under load it is slower."""
        if not self._runtime.on_gpu and self._runtime.workers > 1:
            self._lone_picture_tower = self._open("picture", all_cores=True)

    def pictures(self, pixels: NDArray[np.uint8], *, alone: bool = False) -> PictureFeatures:
        """`pixels` is [B, 224, 224, 3], with B at least 1. `alone` says that no other caller is at work."""
        tower = (self._lone_picture_tower if alone else None) or self._tower("picture")
        return PictureFeatures(*tower(pixels=pixels))

    def texts(self, texts: Sequence[str]) -> TextFeatures:
        """`texts` must not be empty."""
        return self._read(self._tower("text"), texts)

    def kept_text_vectors(self, texts: Sequence[str], cache_dir: Path | None) -> NDArray[np.float16]:
        """Returns the pooled vectors of many texts, which only the first start with them computes."""

        def build(folder: Path) -> None:
            chunks = [texts[start : start + 32] for start in range(0, len(texts), 32)]
            pooled = [self.texts(chunk).pooled for chunk in tqdm(chunks, desc="Reading the names", delay=2)]
            np.save(folder / "vectors.npy", np.concatenate(pooled).astype(np.float16))

        return np.load(compiled(cache_dir, f"names-{fingerprint([REVISION, texts])}", build) / "vectors.npy")

    def _read(self, tower: Graph, texts: Sequence[str]) -> TextFeatures:
        tokenizer, token_table = self._vocabulary
        ids, lengths = tokenizer.encode(texts)
        words = token_table[ids].astype(np.float32)
        return TextFeatures(words, lengths, *tower(words=words))

    @cached_property
    def _vocabulary(self) -> tuple[Tokenizer, NDArray[np.float16]]:
        folder = token_files(self._options)
        return Tokenizer(folder), np.load(folder / TOKEN_TABLE, mmap_mode="r")

    def _tower(self, name: Tower) -> Graph:
        """A tower is checked whenever it opens, since a cache may have been built on another machine."""
        if tower := self._towers.get(name):
            return tower
        with self._opening:
            while name not in self._towers:
                tower = self._open(name, all_cores=name == "text")
                if (cosine := self._reference_cosine(name, tower)) >= LEAST_REFERENCE_COSINE:
                    self._towers[name] = tower
                else:
                    self._fall_back(cosine)
            return self._towers[name]

    def _fall_back(self, cosine: float) -> None:
        """Neither tower is trusted in a precision in which one is wrong."""
        log.warning("The %s backbone is wrong here: cosine %.3f with its reference.", self.precision, cosine)
        if len(self._precisions) == 1:
            raise SetupError(
                f"The backbone gives wrong results on {self._runtime.device}. "
                "Try another --runtime or --device."
            )
        del self._precisions[0]
        self._sources, self._towers, self._lone_picture_tower = self._tower_sources(), {}, None

    def _tower_sources(self) -> dict[Tower, GraphSource]:
        sources = tower_sources(self._options, self.precision, self._runtime.device)
        return dict(zip(TOWERS, sources, strict=True))

    def _open(self, name: Tower, *, all_cores: bool) -> Graph:
        graph = self._runtime.open(self._sources[name], all_cores=all_cores)
        _return_freed_memory()
        distance = getattr(MERGE_DISTANCES.get(self.precision, NO_MERGING), name)
        # A CPU gains nothing from a batch, and int8 would make each result depend on the rest of it.
        run = graph if self._runtime.on_gpu else row_by_row(graph)
        return partial(run, merge_distance=np.array(distance, np.float32))

    def _reference_cosine(self, name: Tower, tower: Graph) -> float:
        reference = load_file(SHIPPED_BACKBONE / REFERENCE)
        if name == "picture":
            found = PictureFeatures(*tower(pixels=reference["pixels"])).pooled
        else:
            found = self._read(tower, [REFERENCE_TEXT]).pooled
        norms = np.linalg.norm(found, axis=1) * np.linalg.norm(reference[name], axis=1)
        return float(np.min(np.vecdot(found, reference[name]) / norms))


def _return_freed_memory() -> None:
    """Opening a tower frees much memory in small pieces, which glibc would otherwise keep."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
