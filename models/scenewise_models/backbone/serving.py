"""The backbone on ONNX Runtime, without torch."""

import ctypes
import logging
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from scenewise_models.backbone import shipped, source
from scenewise_models.backbone.tokens import Tokenizer
from scenewise_models.errors import SetupError
from scenewise_models.form_cache import cached_form
from scenewise_models.inference.ids import fingerprint
from scenewise_models.runtime import Runtime

log = logging.getLogger(__name__)

RECIPE = 1
"""Raise it when the same shipped files would now be built differently."""
LEAST_REFERENCE_COSINE = 0.97


class MergeDistances(NamedTuple):
    picture: float
    text: float


MERGE_DISTANCES = {"int8": MergeDistances(picture=0.22, text=0.15), "fp32": MergeDistances(-1, -1)}
"""int8 is the fast form, and also merges similar tokens. fp32 is exact: no two tokens are that close."""


class PictureFeatures(NamedTuple):
    tokens: NDArray[np.float32]
    """[B, 196, 2304]: after blocks 4, 8 and 12."""
    pooled: NDArray[np.float32]
    """[B, 768], not normalised."""


class TextFeatures(NamedTuple):
    states: NDArray[np.float32]
    """[B, 64, 768]: rows of the token table. The tower's own states at these positions barely vary."""
    lengths: NDArray[np.int64]
    """[B]: how many states are real tokens', the end token included."""
    pooled: NDArray[np.float32]
    """[B, 768], not normalised."""


def prepare(backbone_dir: Path | None, cache_dir: Path | None, precision: str, runtime: Runtime) -> str:
    """Downloads, builds and checks what a Backbone needs. Returns the precision that it will run at."""
    return Backbone(backbone_dir, cache_dir, precision, runtime).precision


class Backbone:
    """Thread-safe, and warm once built. `precision` is "auto", "int8" or "fp32"; CUDA always runs fp32."""

    precision: str
    """What is really in use: "int8" or "fp32"."""

    def __init__(
        self, backbone_dir: Path | None, cache_dir: Path | None, precision: str, runtime: Runtime
    ) -> None:
        if precision not in ("auto", *MERGE_DISTANCES):
            raise SetupError(f"Unknown precision {precision!r}: use auto, int8 or fp32.")
        self._on_cpu = runtime.device == "cpu"
        candidates = ("int8", "fp32") if self._on_cpu and precision != "fp32" else ("fp32",)
        for self.precision in candidates:
            form = _built_form(backbone_dir, cache_dir, self.precision)
            self._open(form, runtime)
            # Checked at every start, since a cache may have been built on another machine.
            cosine = self._reference_cosine()
            if cosine >= LEAST_REFERENCE_COSINE:
                return
            log.warning(
                "The %s backbone is wrong here: cosine %.3f with its reference.", self.precision, cosine
            )
        raise SetupError(
            f"The backbone gives wrong results on {runtime.device}. Delete {form} to rebuild it."
        )

    def pictures(self, pixels: NDArray[np.uint8], *, alone: bool = False) -> PictureFeatures:
        """`pixels` is [B, 224, 224, 3], with B at least 1.

        `alone` uses every core: that is sooner for one caller, and costs a seventh more under load.
        """
        tower = self._lone_picture_tower if alone else self._picture_tower
        distance = MERGE_DISTANCES[self.precision].picture
        return PictureFeatures(*self._run(tower, "pixels", pixels, distance))

    def texts(self, texts: Sequence[str]) -> TextFeatures:
        """`texts` holds at least one."""
        ids, lengths = self._tokenizer.encode(texts)
        words = self._token_table[ids].astype(np.float32)
        (pooled,) = self._run(self._text_tower, "words", words, MERGE_DISTANCES[self.precision].text)
        return TextFeatures(words, lengths, pooled)

    def _run(self, tower: Any, name: str, batch: NDArray, distance: float) -> list[NDArray[np.float32]]:
        # A CPU gains nothing from a batch, and int8 would make each result depend on its batch-mates.
        parts = np.split(batch, len(batch)) if self._on_cpu else [batch]
        feed = {"merge_distance": np.array(distance, np.float32)}
        outputs = [tower.run(None, feed | {name: part}) for part in parts]
        return outputs[0] if len(parts) == 1 else [np.concatenate(one) for one in zip(*outputs, strict=True)]

    def _open(self, form: Path, runtime: Runtime) -> None:
        try:
            self._tokenizer = Tokenizer(form)
            _return_freed_memory()
            self._token_table = np.load(form / shipped.TOKEN_TABLE, mmap_mode="r")
            self._picture_tower = self._lone_picture_tower = runtime.session(form / shipped.PICTURE_GRAPH)
            if self._on_cpu and runtime.workers > 1:
                self._lone_picture_tower = runtime.session(form / shipped.PICTURE_GRAPH, all_cores=True)
            self._text_tower = runtime.session(form / shipped.TEXT_GRAPH, all_cores=True)
        except Exception as error:  # Neither tokenizers nor ONNX Runtime has a base class for its errors.
            raise SetupError(f"Cannot open the backbone: {error}\nDelete {form} to rebuild it.") from error
        _return_freed_memory()

    def _reference_cosine(self) -> float:
        reference = load_file(shipped.SHIPPED / shipped.REFERENCE)
        found = np.concatenate(
            [self.pictures(reference["pixels"]).pooled, self.texts([shipped.REFERENCE_TEXT]).pooled]
        )
        expected = np.concatenate([reference["picture"], reference["text"]])
        norms = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
        return float(np.min(np.vecdot(found, expected) / norms))


def _built_form(backbone_dir: Path | None, cache_dir: Path | None, precision: str) -> Path:
    def build(form: Path) -> None:
        folder = source.locate(backbone_dir)
        source.verify(folder)
        command = [sys.executable, "-m", f"{__package__}.build", str(folder), str(form), precision]
        if status := subprocess.run(command, check=False).returncode:
            raise SetupError(
                f"Building the backbone failed with status {status}. It needs about 2 GB of memory, "
                f"and 1.2 GB of disk in {form.parent}."
            )

    inputs = [
        shipped.SHIPPED / name for name in (shipped.PICTURE_GRAPH, shipped.TEXT_GRAPH, shipped.STATISTICS)
    ]
    return cached_form(
        cache_dir, f"backbone-{precision}-{fingerprint([RECIPE, source.REVISION], inputs)}", build
    )


def _return_freed_memory() -> None:
    """Parsing the tokenizer frees over 200 MB in small pieces, which glibc would otherwise keep."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
