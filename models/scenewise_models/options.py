"""The options of an Engine. The service's settings extend these, so each is also a flag and a variable."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Precision = Literal["int8", "fp16", "fp32"]
Tower = Literal["picture", "text"]
TOWERS: tuple[Tower, ...] = ("picture", "text")
DECODING_MB = 900
"""The default for the memory that all pictures together may take while they are decoded."""


class EngineOptions(BaseModel, frozen=True, defer_build=True):
    weights: UserPath | None = Field(
        default=None, description="folder of trained weights (default: the shipped ones)"
    )
    names: UserPath | None = Field(
        default=None, description="text file of your own names for things, one a line"
    )
    backbone_dir: UserPath | None = Field(
        default=None, description="folder of the backbone's files, in place of a download"
    )
    smolvlm_dir: UserPath | None = Field(
        default=None, description="folder of SmolVLM's files for detailed captions, in place of a download"
    )
    cache_dir: UserPath | None = Field(
        default=None, description="folder of the models as compiled for this machine"
    )
    device: str = Field(default="auto", description="auto, cpu, cuda or cuda:N")
    precision: Literal["auto", Precision] = Field(
        default="auto", description="auto is int8 on a CPU and fp16 on CUDA"
    )
    threads: int | None = Field(
        default=None, ge=1, description="CPU threads for the models (default: the CPU limit)"
    )
    runtime: Literal["onnx", "torch"] = Field(default="onnx", description="the library that runs the models")
    detector: Literal["fast", "detr", "detectron2"] = Field(
        default="fast", description="where boxes come from"
    )
    detr_size: int = Field(default=512, ge=128, le=1333, description="side of DETR's square input, in pixels")
    detr_dir: UserPath | None = Field(
        default=None, description="folder of DETR's weights, in place of a download"
    )
    detectron2_config: UserPath | None = Field(default=None, description="the Faster R-CNN's YAML config")
    detectron2_checkpoint: UserPath | None = Field(default=None, description="the Faster R-CNN's weights")
    detectron2_classes: UserPath | None = Field(
        default=None, description="its class names, one a line (default: those of the config's data set)"
    )
