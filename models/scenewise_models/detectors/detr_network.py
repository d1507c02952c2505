"""DETR (Carion et al., ECCV 2020) for inference: a ResNet-50, a transformer, and a box for each query.

transformers' own needs timm to read this checkpoint. There is no padding mask: a batch has one shape.
"""

import json
import math
from pathlib import Path
from typing import Self

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.compiling.tracing import trace
from scenewise_models.detectors.detr_source import CLASSES, GRAPH, read_weights

WIDTH, HEADS, QUERIES, LAYERS, LABELS = 256, 8, 100, 6, 91
OUTPUTS = ("probabilities", "boxes")
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, 1)
        self.conv2 = nn.Conv2d(width, width, 3, stride, padding=1)
        self.conv3 = nn.Conv2d(width, 4 * width, 1)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            self.downsample.append(nn.Conv2d(inputs, 4 * width, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        return (self.conv3(self.conv2(self.conv1(x).relu()).relu()) + self.downsample(x)).relu()


def _resnet() -> nn.Sequential:
    resnet, inputs = nn.Sequential(), 64
    resnet.add_module("conv1", nn.Conv2d(3, inputs, 7, 2, padding=3))
    resnet.add_module("pool", nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, padding=1)))
    for stage, (width, blocks) in enumerate([(64, 3), (128, 4), (256, 6), (512, 3)], start=1):
        first = _Bottleneck(inputs, width, stride=min(stage, 2))
        inputs = 4 * width
        rest = (_Bottleneck(inputs, width) for _ in range(blocks - 1))
        resnet.add_module(f"layer{stage}", nn.Sequential(first, *rest))
    return resnet


def _positions(grid: Tensor) -> Tensor:
    """For a grid [B, C, H, W], sines and cosines of each cell's row, then its column: [1, H W, WIDTH]."""
    rates = 10_000 ** -(torch.arange(WIDTH // 4, device=grid.device) / (WIDTH // 4))
    ones = torch.ones_like(grid[:1, 0], dtype=torch.float32)
    turns = torch.stack([ones.cumsum(axis) / ones.sum(axis, keepdim=True) for axis in (1, 2)], -1)
    angles = 2 * math.pi * turns[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).reshape(1, -1, WIDTH).to(grid.dtype)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, asking: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (
            one.reshape(one.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)
            for one in (self.q_proj(asking), self.k_proj(keys), self.v_proj(values))
        )
        return self.out_proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    """Positions are added to queries and keys, never to values. A decoder's layer also reads the encoder."""

    def __init__(self, decoding: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = _Attention(), nn.LayerNorm(WIDTH)
        if decoding:
            self.encoder_attn, self.encoder_attn_layer_norm = _Attention(), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 8 * WIDTH), nn.Linear(8 * WIDTH, WIDTH)
        self.final_layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, positions: Tensor, *keys_and_values: Tensor) -> Tensor:
        placed = x + positions
        x = self.self_attn_layer_norm(x + self.self_attn(placed, placed, x))
        if keys_and_values:
            x = self.encoder_attn_layer_norm(x + self.encoder_attn(x + positions, *keys_and_values))
        return self.final_layer_norm(x + self.fc2(self.fc1(x).relu()))


class _Stack(nn.Module):
    def __init__(self, decoding: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(decoding) for _ in range(LAYERS))
        self.layernorm = nn.LayerNorm(WIDTH) if decoding else nn.Identity()

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, *context)
        return self.layernorm(x)


class DetrNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.resnet = _resnet()
        self.input_projection = nn.Conv2d(2048, WIDTH, 1)
        self.encoder, self.decoder = _Stack(decoding=False), _Stack(decoding=True)
        self.query_position_embeddings = nn.Embedding(QUERIES, WIDTH)
        self.class_labels_classifier = nn.Linear(WIDTH, LABELS + 1)
        self.box_layers = nn.ModuleList(nn.Linear(WIDTH, outputs) for outputs in (WIDTH, WIDTH, 4))

    @classmethod
    def load(cls, folder: Path | None) -> Self:
        with torch.device("meta"):
            network = cls()
        weights = {name: torch.from_numpy(tensor) for name, tensor in read_weights(folder).items()}
        network.load_state_dict(weights, assign=True)
        return network.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 RGB [B, H, W, 3] -> probabilities [B, QUERIES, LABELS], and corner boxes [B, QUERIES, 4].

        What a query's probabilities leave is that of no object.
        """
        queries = self.query_position_embeddings.weight[None]
        picture = (pixels.to(queries.dtype) / 255 - queries.new_tensor(_MEAN)) / queries.new_tensor(_SPREAD)
        grid = self.input_projection(self.resnet(picture.permute(0, 3, 1, 2)))
        positions = _positions(grid)
        memory = self.encoder(grid.flatten(2).transpose(1, 2), positions)
        found = self.decoder(
            queries.new_zeros(pixels.shape[0], QUERIES, WIDTH), queries, memory + positions, memory
        )
        first, second, last = self.box_layers
        centre, size = last(second(first(found).relu()).relu()).sigmoid().split(2, -1)
        boxes = torch.cat([centre - size / 2, centre + size / 2], -1)
        return self.class_labels_classifier(found).softmax(-1)[..., :LABELS], boxes


def export(folder: Path, out_dir: Path) -> None:
    """Regenerates the shipped files from `folder`, which holds the hub's config.json and weights."""
    names = json.loads((folder / "config.json").read_bytes())["id2label"]
    (out_dir / CLASSES).write_text(json.dumps([names[str(label)] for label in range(LABELS)]) + "\n")
    pixels = torch.zeros(2, 96, 128, 3, dtype=torch.uint8), {0: "batch", 1: "height", 2: "width"}
    onnx.save(trace(DetrNetwork.load(folder), {"pixels": pixels}, OUTPUTS), out_dir / GRAPH)
