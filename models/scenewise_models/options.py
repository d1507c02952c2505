"""How an Engine is set up, and the runtime and detector that its options name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scenewise_models.detectors.detr import USUAL_SIDE, Detr
from scenewise_models.detectors.interface import Detector
from scenewise_models.errors import SetupError
from scenewise_models.runtime import Runtime
from scenewise_models.runtime_base import BaseRuntime

DETR_SIDES = range(128, 1334)


@dataclass(frozen=True)
class EngineOptions:
    weights: Path | None = None
    """A folder written by `scenewise train`; by default the shipped one."""
    backbone_dir: Path | None = None
    cache_dir: Path | None = None
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None
    runtime: str = "onnx"
    detector: str = "fast"
    detr_size: int | None = None
    detr_dir: Path | None = None
    detectron2_config: Path | None = None
    detectron2_checkpoint: Path | None = None
    detectron2_classes: Path | None = None


def open_runtime(options: EngineOptions) -> BaseRuntime:
    if options.runtime == "onnx":
        return Runtime(options.device, options.threads)
    if options.runtime == "torch":
        with _needs("The runtime torch", 'Run `pip install ".[train]"`.'):
            from scenewise_models.torch_runtime import TorchRuntime
        return TorchRuntime(options.device, options.threads)
    raise SetupError(f"Unknown runtime {options.runtime!r}: use onnx or torch.")


def open_detector(options: EngineOptions, runtime: BaseRuntime) -> Detector | None:
    """None for `fast`, which comes with the heads."""
    if options.detector == "fast":
        return None
    if options.detector == "detr":
        return _detr(options, runtime)
    if options.detector == "detectron2":
        return _faster_rcnn(options, runtime)
    raise SetupError(f"Unknown detector {options.detector!r}: use fast, detr or detectron2.")


def _detr(options: EngineOptions, runtime: BaseRuntime) -> Detector:
    side = options.detr_size or USUAL_SIDE
    if side not in DETR_SIDES:
        raise SetupError(f"--detr-size must be from {DETR_SIDES[0]} to {DETR_SIDES[-1]}, not {side}.")
    precision = "fp16" if "fp16" in runtime.precisions(options.precision) else "fp32"
    return Detr(runtime.detr(options.detr_dir, options.cache_dir, precision), side)


def _faster_rcnn(options: EngineOptions, runtime: BaseRuntime) -> Detector:
    config = _needed_file(options.detectron2_config, "--detectron2-config")
    checkpoint = _needed_file(options.detectron2_checkpoint, "--detectron2-checkpoint")
    remedy = (
        "It is not on PyPI: install conda-forge's detectron2, and scenewise beside it (docs/detectors.md)."
    )
    with _needs("The detector detectron2", remedy):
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


@contextmanager
def _needs(part: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SetupError(f"{part} lacks a library ({error}). {remedy}") from error
