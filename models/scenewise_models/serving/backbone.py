"""The backbone as it is served, on either runtime."""

import ctypes
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tqdm import tqdm

from scenewise_models.backbone.source import REVISION
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.compiling.backbone import (
    REFERENCE,
    REFERENCE_TEXT,
    SHIPPED_BACKBONE,
    TOKEN_TABLE,
    token_files,
    tower_sources,
)
from scenewise_models.compiling.cache import compiled
from scenewise_models.errors import SetupError
from scenewise_models.model_ids import fingerprint
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.graphs import Array, Graph, row_by_row
from scenewise_models.runtime.interface import Runtime

log = logging.getLogger(__name__)

LEAST_REFERENCE_COSINE = 0.97


class MergeDistances(NamedTuple):
    picture: float
    text: float


MERGE_DISTANCES = {"int8": MergeDistances(picture=0.22, text=0.15)}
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
    """It is thread-safe, and warm once built."""

    precision: str
    """What is really in use."""

    def __init__(self, options: EngineOptions, runtime: Runtime) -> None:
        self._runtime, precisions = runtime, runtime.precisions(options.precision)
        folder = token_files(options)
        self._tokenizer, self._token_table = Tokenizer(folder), np.load(folder / TOKEN_TABLE, mmap_mode="r")
        _return_freed_memory()
        for self.precision in precisions:
            self._distances = MERGE_DISTANCES.get(self.precision, NO_MERGING)
            self._picture_source, text_source = tower_sources(options, self.precision, runtime.device)
            self._text_tower = runtime.open(text_source, all_cores=True)
            self._picture_tower = self._lone_picture_tower = runtime.open(self._picture_source)
            _return_freed_memory()
            # This is checked at every start, since a cache may have been built on another machine.
            if (cosine := self._reference_cosine()) >= LEAST_REFERENCE_COSINE:
                return
            log.warning(
                "The %s backbone is wrong here: cosine %.3f with its reference.", self.precision, cosine
            )
        raise SetupError(
            f"The backbone gives wrong results on {runtime.device}. Try another --runtime or --device."
        )

    def use_all_cores_when_alone(self) -> None:
        """Opens a second picture tower that finishes one picture sooner. Under load it is slower."""
        if not self._runtime.on_gpu and self._runtime.workers > 1:
            self._lone_picture_tower = self._runtime.open(self._picture_source, all_cores=True)
            _return_freed_memory()

    def pictures(self, pixels: NDArray[np.uint8], *, alone: bool = False) -> PictureFeatures:
        """`pixels` is [B, 224, 224, 3], with B at least 1. `alone` says that no other caller is at work."""
        tower = self._lone_picture_tower if alone else self._picture_tower
        return PictureFeatures(*self._run(tower, self._distances.picture, pixels=pixels))

    def texts(self, texts: Sequence[str]) -> TextFeatures:
        """`texts` must not be empty."""
        ids, lengths = self._tokenizer.encode(texts)
        words = self._token_table[ids].astype(np.float32)
        return TextFeatures(words, lengths, *self._run(self._text_tower, self._distances.text, words=words))

    def kept_text_vectors(self, texts: Sequence[str], cache_dir: Path | None) -> NDArray[np.float16]:
        """Returns the pooled vectors of many texts, which only the first start with them computes."""

        def build(folder: Path) -> None:
            chunks = [texts[start : start + 32] for start in range(0, len(texts), 32)]
            pooled = [self.texts(chunk).pooled for chunk in tqdm(chunks, desc="Reading the names", delay=2)]
            np.save(folder / "vectors.npy", np.concatenate(pooled).astype(np.float16))

        return np.load(compiled(cache_dir, f"names-{fingerprint([REVISION, texts])}", build) / "vectors.npy")

    def _run(self, tower: Graph, distance: float, **batch: NDArray) -> Sequence[Array]:
        # A CPU gains nothing from a batch, and int8 would make each result depend on the rest of it.
        run = tower if self._runtime.on_gpu else row_by_row(tower)
        return run(merge_distance=np.array(distance, np.float32), **batch)

    def _reference_cosine(self) -> float:
        reference = load_file(SHIPPED_BACKBONE / REFERENCE)
        found = np.concatenate(
            [self.pictures(reference["pixels"]).pooled, self.texts([REFERENCE_TEXT]).pooled]
        )
        expected = np.concatenate([reference["picture"], reference["text"]])
        norms = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
        return float(np.min(np.vecdot(found, expected) / norms))


def _return_freed_memory() -> None:
    """Parsing the tokenizer frees over 200 MB in small pieces, which glibc would otherwise keep."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
