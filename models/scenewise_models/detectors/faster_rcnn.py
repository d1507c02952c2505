"""The `detectron2` detector: the papers' Faster R-CNN, from the user's config and checkpoint."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode, get_cfg
from detectron2.data import MetadataCatalog
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model
from numpy.typing import NDArray
from PIL.Image import Image

from scenewise_models.detectors.interface import best_detections
from scenewise_models.errors import SetupError
from scenewise_models.model_ids import fingerprint
from scenewise_models.runtime.graphs import Array
from scenewise_models.runtime.torch_device import choose_device, memory_errors
from scenewise_models.scene.regions import Detections


class FasterRcnn:
    """`classes` is a file of names, one a line, for a data set that detectron2 does not know."""

    def __init__(
        self, config: Path, checkpoint: Path, classes: Path | None, device: str, precision: str, threads: int
    ) -> None:
        cfg = _read_config(config)
        self.names: Sequence[str] = _names(cfg, classes)
        self.side: int = cfg.INPUT.MAX_SIZE_TEST
        self.identity: str | None = "detectron2 " + fingerprint(
            [_result_settings(cfg), self.names], [checkpoint]
        )
        self._device = choose_device(device)
        self._half = precision == "fp16" or (precision == "auto" and self._device.type == "cuda")
        self._bgr = cfg.INPUT.FORMAT == "BGR"
        self._resize = ResizeShortestEdge(cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MAX_SIZE_TEST)
        torch.set_num_threads(threads)
        cfg.MODEL.DEVICE = str(self._device)
        try:
            self._model = build_model(cfg).eval()
            _StrictCheckpointer(self._model).load(str(checkpoint))
        except Exception as error:  # detectron2 reports with assertions, and unpickling with any type.
            raise SetupError(
                f"Cannot load {checkpoint} as the model in {config}: {error}. "
                "Name the checkpoint that was trained with that config."
            ) from error

    def __call__(self, images: Sequence[Image], tokens: Array, pooled: NDArray[np.float32]) -> Detections:
        # The model pads a batch to its largest picture, which would change the others' results.
        by_shape: dict[torch.Size, dict[int, torch.Tensor]] = defaultdict(dict)
        for row, pixels in enumerate(map(self._pixels, images)):
            by_shape[pixels.shape][row] = pixels
        found: dict[int, tuple[NDArray, NDArray, NDArray]] = {}
        with memory_errors(), torch.no_grad(), torch.autocast(self._device.type, torch.half, self._half):
            for batch in by_shape.values():
                results = self._model([{"image": pixels} for pixels in batch.values()])
                found.update(zip(batch, (_fields(result["instances"]) for result in results), strict=True))
        return best_detections(found[row] for row in range(len(images)))

    def _pixels(self, image: Image) -> torch.Tensor:
        pixels = np.asarray(image)[..., :: -1 if self._bgr else 1]
        return torch.tensor(self._resize.get_transform(pixels).apply_image(pixels)).permute(2, 0, 1)


def _fields(instances: Any) -> tuple[NDArray, NDArray, NDArray]:
    boxes, scores, labels = (
        field.numpy(force=True)
        for field in (instances.pred_boxes.tensor, instances.scores, instances.pred_classes)
    )
    return boxes / np.tile(instances.image_size[::-1], 2), scores, labels


class _StrictCheckpointer(DetectionCheckpointer):
    """detectron2's own checkpointer only logs a missing weight, and leaves it random."""

    def _log_incompatible_keys(self, incompatible: Any) -> None:
        if wrong := [*incompatible.missing_keys, *(name for name, *_ in incompatible.incorrect_shapes)]:
            raise ValueError(f"it lacks {wrong[0]}, or has it in another shape")


def _read_config(path: Path) -> CfgNode:
    cfg = get_cfg()
    try:
        cfg.merge_from_file(str(path))
    except Exception as error:  # YAML's errors, and detectron2's assertions.
        raise SetupError(f"Cannot read {path} as a detectron2 YAML config: {error}") from error
    if cfg.MODEL.META_ARCHITECTURE != "GeneralizedRCNN" or cfg.MODEL.LOAD_PROPOSALS:
        raise SetupError(
            f"{path} is not the config of a Faster R-CNN. Name one such as faster_rcnn_R_50_FPN_3x."
        )
    return cfg


def _result_settings(cfg: CfgNode) -> list[CfgNode]:
    """Returns the settings that change a result, and not where it runs or where its files lie."""
    return [cfg.INPUT, cfg.TEST, cfg.MODEL | {"DEVICE": None, "WEIGHTS": None}]


def _names(cfg: CfgNode, classes: Path | None) -> list[str]:
    if classes:
        try:
            names = list(filter(None, map(str.strip, classes.read_text("utf-8-sig").splitlines())))
        except (OSError, UnicodeError) as error:
            raise SetupError(f"Cannot read {classes} as UTF-8 text: {error}") from error
    else:
        known = (
            MetadataCatalog.get(name).get("thing_classes") for name in cfg.DATASETS.TEST + cfg.DATASETS.TRAIN
        )
        names = next(filter(None, known), [])
    if len(names) != cfg.MODEL.ROI_HEADS.NUM_CLASSES:
        raise SetupError(
            f"The config has {cfg.MODEL.ROI_HEADS.NUM_CLASSES} classes, but {classes or 'its metadata'} "
            f"names {len(names)}. List them in order, one a line, in a file given as --detectron2-classes."
        )
    return names
