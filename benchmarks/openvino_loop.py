"""The transformers loop with its towers converted to OpenVINO, which runs them at its default settings."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from benchmarks.loops import SiglipLoop


class OpenVinoLoop:
    def __init__(self, exact: SiglipLoop, installed_in: Path, photo: bytes) -> None:
        """`exact` is the loop in fp32, whose towers are traced on the `photo`."""
        sys.path.append(str(installed_in))
        sys.modules["openvino_telemetry"] = None  # OpenVINO reports nothing if it cannot import this.
        import openvino

        def compiled(tower: torch.nn.Module, example: torch.Tensor, batch: int) -> Any:
            shape = [batch, *example.shape[1:]]
            model = openvino.convert_model(_Pooled(tower), example_input=example, input=shape)
            return openvino.compile_model(model, "CPU")

        self._exact = exact
        self._pictures = compiled(exact.model.vision_model, exact.pixels([photo] * 2), -1)
        self._texts = compiled(exact.model.text_model, exact.token_ids("a photo"), 1)
        self.precision = self._pictures.get_property("INFERENCE_PRECISION_HINT").get_type_name()

    def embed_pictures(self, photos: Sequence[bytes]) -> NDArray:
        return self._pictures(self._exact.pixels(photos).numpy())[0]

    def embed_text(self, text: str) -> NDArray:
        return self._texts(self._exact.token_ids(text).numpy())[0][0]


class _Pooled(torch.nn.Module):
    def __init__(self, tower: torch.nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.tower(inputs).pooler_output
