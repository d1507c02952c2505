"""The backbone's two towers in torch: what training reads, and what the serving graphs are exported from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import SiglipModel

from scenewise_models.backbone.merging import membership, run_merged, salience
from scenewise_models.backbone.source import SALIENCE, SHIPPED_BACKBONE
from scenewise_models.runtime.graphs import TorchFunction


def _pretrained(folder: Path) -> Any:
    return SiglipModel.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)


def _run(
    blocks: Sequence[Any], states: Tensor, merge_distance: Tensor | None = None, probe: Tensor | None = None
) -> Tensor:
    if merge_distance is not None:
        saliences = torch.ones_like(states[..., 0]) if probe is None else salience(states, probe)
        members = membership(blocks[0].layer_norm1(states), saliences, merge_distance)
        return run_merged(blocks, states, members)
    for block in blocks:
        states = block(states, None)
    return states


class PictureTower(nn.Module):
    def __init__(self, vision_model: Any) -> None:
        super().__init__()
        self.vision_model = vision_model
        self.salience_probe = nn.Buffer(load_file(SHIPPED_BACKBONE / SALIENCE)["probe"].float())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(_pretrained(folder).vision_model).eval()

    def forward(self, pixels: Tensor, merge_distance: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Maps uint8 pixels [B, 224, 224, 3] to tokens [B, 196, 2304] and a pooled vector [B, 768].

        A token is the layer-normalised output of blocks 4 and 8, which keep the local detail that a
        detector needs, then the tower's final token. Tokens merge only after block 8.
        """
        model = self.vision_model
        blocks = list(model.encoder.layers)
        embedded = model.embeddings(pixels.permute(0, 3, 1, 2).float() / 127.5 - 1).contiguous()
        early = _run(blocks[:4], embedded)
        middle = _run(blocks[4:8], early)
        final = model.post_layernorm(_run(blocks[8:], middle, merge_distance, self.salience_probe))
        taps = [F.layer_norm(states, states.shape[-1:]) for states in (early, middle)]
        return torch.cat([*taps, final], dim=-1), self.pool(final)[0]

    def pool(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Runs SigLIP's attention pooling, and also returns its attention [B, heads, 196].

        Its one query is constant, so no token needs projecting. The keys' weight is folded into the query,
        and the values' weight is applied after averaging.
        """
        head = self.vision_model.head
        attention = head.attention
        query_weight, key_weight, value_weight = attention.in_proj_weight.unflatten(
            0, (3, attention.num_heads, -1)
        )
        query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, (3, attention.num_heads, 1, -1))
        query = head.probe @ query_weight.mT + query_bias
        probes = (query @ key_weight)[:, 0] * attention.head_dim**-0.5
        shares = (probes @ tokens.mT).softmax(-1)
        values = (shares @ tokens).transpose(0, 1) @ value_weight.mT + value_bias
        pooled = attention.out_proj(values.transpose(0, 1).flatten(1))
        return pooled + head.mlp(head.layernorm(pooled)), shares


class TextTower(nn.Module):
    def __init__(self, text_model: Any) -> None:
        super().__init__()
        self.text_model = text_model

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(_pretrained(folder).text_model).eval()

    def forward(self, ids: Tensor, merge_distance: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Maps padded ids [B, 64] to their rows of the token table [B, 64, 768] and the pooled [B, 768]."""
        words = self.text_model.embeddings.token_embedding(ids)
        return words, self.encode(words, merge_distance)

    def encode(self, words: Tensor, merge_distance: Tensor | None = None) -> Tensor:
        """Returns the pooled vector from rows of the token table, which serving keeps outside the graph."""
        model = self.text_model
        first, *middle, last = model.encoder.layers
        early = first(words + model.embeddings.position_embedding.weight, None)
        return model.head(model.final_layer_norm(_last_position(last, _run(middle, early, merge_distance))))


def _last_position(block: Any, states: Tensor) -> Tensor:
    """Runs a block for the one position that is pooled. The others are only attended to."""
    attention, normed = block.self_attn, block.layer_norm1(states)
    query, keys, values = (
        projected.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
        for projected in (
            attention.q_proj(normed[:, -1:]),
            attention.k_proj(normed),
            attention.v_proj(normed),
        )
    )
    attended = F.scaled_dot_product_attention(query, keys, values).transpose(1, 2).flatten(2)
    state = states[:, -1:] + attention.out_proj(attended)
    return (state + block.mlp(block.layer_norm2(state)))[:, 0]


def tower_functions(folder: Path, precision: str, device: str) -> tuple[TorchFunction, TorchFunction]:
    """Returns both towers as the torch runtime calls them."""
    dtype, pictures, texts = (
        torch.half if precision == "fp16" else torch.float,
        PictureTower.load(folder),
        TextTower.load(folder),
    )
    del texts.text_model.embeddings.token_embedding  # Serving looks tokens up on the host.
    texts.to(device, dtype)
    return (
        TorchFunction(pictures.to(device, dtype), ["pixels"], ["tokens", "pooled"]),
        TorchFunction(lambda words: [texts.encode(words.to(dtype))], ["words"], ["pooled"]),
    )
