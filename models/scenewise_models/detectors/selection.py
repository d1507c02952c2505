"""Opens the detector that the options name."""

from pathlib import Path

from scenewise_models.compiling.detr import detr_source
from scenewise_models.detectors.detr import Detr
from scenewise_models.detectors.interface import Detector
from scenewise_models.errors import SetupError, needs_library
from scenewise_models.options import EngineOptions
from scenewise_models.runtime.interface import Runtime


def open_detector(options: EngineOptions, runtime: Runtime) -> Detector | None:
    """Returns None for `fast`, which is one of the heads."""
    if options.detector == "fast":
        return None
    if options.detector == "detr":
        precision = "fp16" if "fp16" in runtime.precisions(options.precision) else "fp32"
        source = detr_source(options.detr_dir, options.cache_dir, precision, runtime.device)
        return Detr(runtime.open(source), options.detr_size)
    config = _needed_file(options.detectron2_config, "--detectron2-config")
    checkpoint = _needed_file(options.detectron2_checkpoint, "--detectron2-checkpoint")
    remedy = (
        "It is not on PyPI: install conda-forge's detectron2, and scenewise beside it (docs/detectors.md)."
    )
    with needs_library("The detector detectron2", remedy):
        from scenewise_models.detectors.faster_rcnn import FasterRcnn
    return FasterRcnn(
        config,
        checkpoint,
        options.detectron2_classes,
        options.device,
        options.precision,
        runtime.threads_each,
    )


def _needed_file(path: Path | None, flag: str) -> Path:
    if path is None or not path.is_file():
        raise SetupError(
            f"The detector detectron2 needs a file as {flag}" + (f"; {path} is not one." if path else ".")
        )
    return path
