"""The runtime that calls the torch modules themselves, for GPUs where ONNX Runtime has no CUDA."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from scenewise_models.backbone.source import BACKBONE
from scenewise_models.backbone.tokenizer import Tokenizer
from scenewise_models.backbone.towers import PictureTower, TextTower
from scenewise_models.detectors import detr_network
from scenewise_models.errors import SetupError
from scenewise_models.networks.head_functions import Function, head_functions
from scenewise_models.networks.heads import Heads
from scenewise_models.runtime.graphs import RESIDENT, Arrays, Graph
from scenewise_models.runtime.interface import BaseRuntime, Towers
from scenewise_models.runtime.torch_device import choose_device, memory_errors

_DTYPES = {"fp16": torch.half, "fp32": torch.float}


class TorchRuntime(BaseRuntime):
    """It builds nothing, so it needs no cache."""

    cpu_precisions = ("fp32",)

    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        super().__init__(device, threads)
        torch.set_num_threads(self.threads_each)

    def towers(
        self, folder: Path | None, cache_dir: Path | None, precision: str, any_weights: bool
    ) -> Towers:
        folder = BACKBONE.locate(folder)
        if not any_weights:
            BACKBONE.verify(folder)
        pictures, texts = PictureTower.load(folder), TextTower.load(folder)
        embeddings = texts.text_model.embeddings
        table = embeddings.token_embedding.weight.half().numpy()
        del embeddings.token_embedding  # Half of all the weights, which the device is spared.
        for tower in (pictures, texts):
            tower.to(self.device, _DTYPES[precision])
        text = Function(lambda words: [texts.encode(words.to(_DTYPES[precision]))], ["words"], ["pooled"])
        picture = self._graph(Function(pictures, ["pixels"], ["tokens", "pooled"]))
        return Towers(folder, Tokenizer(folder), table, self._graph(text), picture, lambda: picture)

    def heads(self, weights: Path, cache_dir: Path | None, precision: str) -> Mapping[str, Graph]:
        try:
            heads = Heads.load(weights)
        except (OSError, SafetensorError, RuntimeError) as error:
            raise SetupError(f"Cannot read the weights in {weights}: {error}") from error
        # Only the products are halved: box arithmetic and its small constants need float32.
        return {
            name: self._graph(function, autocast=precision == "fp16")
            for name, function in head_functions(heads.to(self.device)).items()
        }

    def detr(self, folder: Path | None, cache_dir: Path | None, precision: str) -> Graph:
        network = detr_network.DetrNetwork.load(folder).to(self.device, _DTYPES[precision])
        return self._graph(Function(network, ["pixels"], detr_network.OUTPUTS))

    def _graph(self, function: Function, *, autocast: bool = False) -> Graph:
        device = torch.device(self.device)

        def result(name: str, tensor: Tensor) -> Any:
            tensor = tensor.float() if tensor.is_floating_point() else tensor
            return tensor if self.on_gpu and name in RESIDENT else tensor.numpy(force=True)

        def run(**arrays: Any) -> Arrays:
            with memory_errors(), torch.no_grad(), torch.autocast(device.type, torch.half, autocast):
                outputs = function.call(
                    *(torch.as_tensor(arrays[name], device=device) for name in function.inputs)
                )
                return {name: result(name, one) for name, one in zip(function.outputs, outputs, strict=True)}

        return run

    def _built_for_cuda(self) -> bool:
        return torch.cuda.is_available()

    def _start_cuda(self) -> None:
        choose_device(self.device)
