"""Regenerates SmolVLM's shipped files: its weightless vision graph, its input statistics and a reference.

Usage: python -m scenewise_models.compiling.export_smolvlm PHOTOS
A dozen JPEGs in the folder PHOTOS are enough to calibrate int8.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import save

from scenewise_models.compiling.export_backbone import input_statistics, weightless
from scenewise_models.compiling.smolvlm import (
    REFERENCE,
    SHIPPED_SMOLVLM,
    STATISTICS,
    VISION_GRAPH,
    reference_picture,
    token_files,
)
from scenewise_models.detailed.smolvlm import SmolVlm, tile
from scenewise_models.detailed.source import SMOLVLM
from scenewise_models.networks.smolvlm import VisionTower, load_smolvlm, smolvlm_functions
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode
from scenewise_models.runtime.torch_runtime import torch_graph


@torch.no_grad()
def export_smolvlm(photos: Path) -> None:
    folder, paths = SMOLVLM.verified(None), sorted(photos.glob("*.jpg"))
    pixels = torch.tensor(np.concatenate([tile(decode(path.read_bytes()).image) for path in paths]))
    tower = VisionTower(load_smolvlm(folder)).eval()
    (SHIPPED_SMOLVLM / STATISTICS).write_bytes(save(input_statistics(tower, pixels)))
    onnx.save(weightless(tower, {"pixels": pixels[:1]}, ["embeddings"]), SHIPPED_SMOLVLM / VISION_GRAPH)

    graphs = (torch_graph(one, torch.device("cpu")) for one in smolvlm_functions(folder, "fp32", "cpu"))
    likeliest = torch.tensor(SmolVlm(token_files(EngineOptions()), *graphs).first_word(reference_picture()))
    probabilities, tokens = likeliest.topk(256)
    (SHIPPED_SMOLVLM / REFERENCE).write_bytes(save({"tokens": tokens, "probabilities": probabilities}))


if __name__ == "__main__":
    export_smolvlm(Path(sys.argv[1]))
