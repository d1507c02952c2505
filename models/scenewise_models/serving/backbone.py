"""The backbone as it is served, on either runtime."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from scenewise_models.backbone import shipped
from scenewise_models.errors import SetupError
from scenewise_models.runtime.graphs import Arrays, Graph, Resident, row_by_row
from scenewise_models.runtime.interface import BaseRuntime

log = logging.getLogger(__name__)

LEAST_REFERENCE_COSINE = 0.97


class MergeDistances(NamedTuple):
    picture: float
    text: float


MERGE_DISTANCES = {"int8": MergeDistances(picture=0.22, text=0.15)}
"""int8 is the fast form, and also merges similar tokens."""
NO_MERGING = MergeDistances(-1, -1)
"""No two tokens are that close."""


class PictureFeatures(NamedTuple):
    tokens: Resident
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
    """Thread-safe, and warm once built. `precision` is "auto", "int8", "fp16" or "fp32".

    `any_weights` accepts any checkpoint of the right shape, whose results then mean nothing.
    """

    precision: str
    """What is really in use."""

    def __init__(
        self,
        backbone_dir: Path | None,
        cache_dir: Path | None,
        precision: str,
        runtime: BaseRuntime,
        *,
        any_weights: bool = False,
    ) -> None:
        self._runtime = runtime
        for self.precision in runtime.precisions(precision):
            self._distances = MERGE_DISTANCES.get(self.precision, NO_MERGING)
            self._towers = runtime.towers(backbone_dir, cache_dir, self.precision, any_weights)
            self._lone_picture_tower = self._towers.picture
            # Checked at every start, since a cache may have been built on another machine.
            cosine = self._reference_cosine()
            if cosine >= LEAST_REFERENCE_COSINE or any_weights:
                return
            log.warning(
                "The %s backbone is wrong here: cosine %.3f with its reference.", self.precision, cosine
            )
        raise SetupError(
            f"The backbone gives wrong results on {runtime.device}. If {self._towers.folder} is in a cache, "
            "delete it to have it made again."
        )

    def use_all_cores_when_alone(self) -> None:
        """Opens a second picture tower, sooner for one caller. Under load it would cost a seventh more."""
        if not self._runtime.on_gpu and self._runtime.workers > 1:
            self._lone_picture_tower = self._towers.open_picture_on_all_cores()

    def pictures(self, pixels: NDArray[np.uint8], *, alone: bool = False) -> PictureFeatures:
        """`pixels` is [B, 224, 224, 3], with B at least 1. `alone` says that no other caller is at work."""
        tower = self._lone_picture_tower if alone else self._towers.picture
        return PictureFeatures(**self._run(tower, self._distances.picture, pixels=pixels))

    def texts(self, texts: Sequence[str]) -> TextFeatures:
        """`texts` holds at least one."""
        ids, lengths = self._towers.tokenizer.encode(texts)
        words = self._towers.token_table[ids].astype(np.float32)
        return TextFeatures(words, lengths, **self._run(self._towers.text, self._distances.text, words=words))

    def _run(self, tower: Graph, distance: float, **batch: NDArray) -> Arrays:
        # A CPU gains nothing from a batch, and int8 would make each result depend on its batch-mates.
        run = tower if self._runtime.on_gpu else row_by_row(tower)
        return run(merge_distance=np.array(distance, np.float32), **batch)

    def _reference_cosine(self) -> float:
        reference = load_file(shipped.SHIPPED / shipped.REFERENCE)
        found = np.concatenate(
            [self.pictures(reference["pixels"]).pooled, self.texts([shipped.REFERENCE_TEXT]).pooled]
        )
        expected = np.concatenate([reference["picture"], reference["text"]])
        norms = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
        return float(np.min(np.vecdot(found, expected) / norms))
