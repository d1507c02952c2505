"""The frozen backbone's output for training photos and captions.

A GPU runs the backbone faster than a disk returns its tokens, so there every batch is a fresh crop.
A CPU runs the served int8 backbone once for each photo and keeps the tokens (0.9 MB a photo).
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.backbone.source import BACKBONE, REVISION
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.data.photos import Photo
from scenewise_models.errors import InputError
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.torch_device import choose_device
from scenewise_models.training.core.augment import Warp, recolour
from scenewise_models.training.core.corpus import photos_key
from scenewise_models.training.core.texts import TextCache
from scenewise_models.training.core.workspace import Stage

_MERGE_DISTANCES = (0.05, 0.2)
"""Half of the augmented batches merge tokens as the fast backbone does, so the heads suit both precisions."""


class PhotoBatch(NamedTuple):
    tokens: Tensor
    pooled: Tensor
    warp: Warp | None


class PhotoFeatures(NamedTuple):
    encode: Callable[[Tensor, tuple[float, float] | None, bool], PhotoBatch]
    pooled: Tensor
    """Holds the vector of every photo as it is."""

    def __call__(
        self, rows: Tensor, window: tuple[float, float] | None = None, colour: bool = False
    ) -> PhotoBatch:
        """Encodes the photos in `rows`. A GPU first has them warped within `window` and recoloured."""
        return self.encode(rows, window, colour)


def read_pixels(photos: Sequence[Photo]) -> NDArray[np.uint8]:
    def read(photo: Photo) -> NDArray[np.uint8]:
        try:
            return decode(Path(str(photo.path)).read_bytes()).pixels
        except (OSError, InputError) as error:
            raise InputError(f"Cannot use the photo {photo.path}: {error}") from error

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return np.stack(list(pool.map(read, photos)))


class GpuBackbone:
    augments, batch = True, 512

    def __init__(self, folder: Path | None, stage: Stage, device: torch.device) -> None:
        self._folder, self._stage, self._device = BACKBONE.locate(folder), stage, device
        self.options = EngineOptions(backbone_dir=folder)
        self.texts = TextCache(stage.folder / "texts.db", self.options, self._pooled_texts, device)

    @cached_property
    def _parts(self) -> tuple[Any, Any, Tokenizer]:
        from scenewise_models.backbone.towers import PictureTower, TextTower

        pictures, texts = (
            one.load(self._folder).to(self._device, torch.half) for one in (PictureTower, TextTower)
        )
        return pictures, texts, Tokenizer(self._folder)

    def photos(self, photos: Sequence[Photo]) -> PhotoFeatures:
        stage = self._stage.then("photos", photos_key(photos))
        stored = stage.arrays(
            len(photos), 1024, lambda rows: {"pixels": read_pixels([photos[n] for n in rows])}
        )
        everything = torch.from_numpy(stored["pixels"]).to(self._device)

        @torch.no_grad()
        def encode(
            rows: Tensor, window: tuple[float, float] | None = None, colour: bool = False
        ) -> PhotoBatch:
            pixels = recolour(everything[rows]) if colour else everything[rows]
            warp = Warp.random(len(rows), window, self._device) if window else None
            merged = torch.empty(()).uniform_(*_MERGE_DISTANCES) if window and torch.rand(()) < 0.5 else None
            tokens, pooled = self._parts[0](warp.pictures(pixels) if warp else pixels, merged)
            return PhotoBatch(tokens.float(), pooled.float(), warp)

        rows = torch.arange(len(photos), device=self._device)
        return PhotoFeatures(encode, torch.cat([encode(part).pooled for part in rows.split(self.batch)]))

    @torch.no_grad()
    def _pooled_texts(self, texts: Sequence[str]) -> NDArray:
        _, tower, tokenizer = self._parts
        return tower(torch.from_numpy(tokenizer.encode(texts)[0]).to(self._device))[1].numpy(force=True)


class CpuBackbone:
    augments, batch = False, 32

    def __init__(self, folder: Path | None, stage: Stage) -> None:
        self.options, self._stage = EngineOptions(backbone_dir=folder), stage
        self.texts = TextCache(
            stage.folder / "texts.db", self.options, self._pooled_texts, torch.device("cpu")
        )

    @cached_property
    def _served(self) -> Any:
        from scenewise_models.runtime.onnx_runtime import OnnxRuntime
        from scenewise_models.serving.backbone import Backbone

        return Backbone(self.options, OnnxRuntime("cpu", threads=1))

    def _each(self, run: Callable[[Any], tuple[NDArray, ...]], inputs: Sequence[Any]) -> list[NDArray]:
        """Gives each core one input, which is faster than all cores on a batch."""
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return [np.concatenate(parts) for parts in zip(*pool.map(run, inputs), strict=True)]

    def photos(self, photos: Sequence[Photo]) -> PhotoFeatures:
        stage = self._stage.then("photos", photos_key(photos))

        def compute(rows: range) -> dict[str, NDArray]:
            tokens, pooled = self._each(
                self._served.pictures, list(read_pixels([photos[n] for n in rows])[:, None])
            )
            return {"tokens": torch.from_numpy(tokens).half().numpy(), "pooled": pooled.astype(np.float16)}

        stored = {
            name: torch.from_numpy(array) for name, array in stage.arrays(len(photos), 64, compute).items()
        }

        def encode(
            rows: Tensor, window: tuple[float, float] | None = None, colour: bool = False
        ) -> PhotoBatch:
            return PhotoBatch(stored["tokens"][rows].float(), stored["pooled"][rows].float(), None)

        return PhotoFeatures(encode, stored["pooled"].float())

    def _pooled_texts(self, texts: Sequence[str]) -> NDArray:
        return self._each(self._served.texts, [[text] for text in texts])[-1]


def training_device(name: str) -> torch.device:
    torch.backends.cuda.matmul.allow_tf32 = True
    return choose_device(name)


def on_device(arrays: dict[str, NDArray], device: torch.device) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def backbone_on(device: torch.device, folder: Path | None, work: Path) -> CpuBackbone | GpuBackbone:
    """Its stage is seeded alike whatever the recipe's seed, so that all runs share the backbone's output."""
    stage = Stage.at(work, "backbone", 0, REVISION, device.type)
    return CpuBackbone(folder, stage) if device.type == "cpu" else GpuBackbone(folder, stage, device)
