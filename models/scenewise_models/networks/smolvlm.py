"""SmolVLM in torch: what its vision graph is exported from, and what the torch runtime runs."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import DynamicCache, Idefics3ForConditionalGeneration

from scenewise_models.detailed.source import PAST, PRESENT
from scenewise_models.runtime.graphs import TorchFunction


def load_smolvlm(folder: Path, dtype: torch.dtype = torch.float) -> Any:
    return Idefics3ForConditionalGeneration.from_pretrained(folder, dtype=dtype).eval().requires_grad_(False)


class VisionTower(nn.Module):
    """It takes a smaller picture than SmolVLM was trained on, since the tower would be most of the time.

    The position embeddings are shrunk to its patches, and the patches' states are enlarged again, so the
    language model still gets the 64 embeddings that it expects. For the same time, this stays closer to the
    full tower than merging tokens does.
    """

    def __init__(self, smolvlm: Any) -> None:
        super().__init__()
        self.model = nn.ModuleDict(
            {"vision_model": smolvlm.model.vision_model, "connector": smolvlm.model.connector}
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """Maps uint8 pixels [1, side, side, 3] to embeddings [1, 64, 960]."""
        tower: Any = self.model["vision_model"]
        table, trained = tower.embeddings.position_embedding.weight, tower.embeddings.num_patches_per_side
        patches = tower.embeddings.patch_embedding(pixels.permute(0, 3, 1, 2).to(table.dtype) / 127.5 - 1)
        seen = patches.shape[-1]
        states = patches.flatten(2).mT + _resized(table[None], trained, seen, "bicubic")
        for block in tower.encoder.layers:
            states = block(states, None)
        return self.model["connector"](_resized(tower.post_layernorm(states), seen, trained, "bilinear"))


def _resized(tokens: Tensor, side: int, new_side: int, mode: str) -> Tensor:
    """`tokens` [1, side * side, D] are the rows of a square grid."""
    grid = tokens.mT.unflatten(2, (side, side))
    return F.interpolate(grid, (new_side, new_side), mode=mode).flatten(2).mT.contiguous()


def smolvlm_functions(folder: Path, precision: str, device: str) -> tuple[TorchFunction, TorchFunction]:
    """Returns the vision tower and the language model, with the inputs and outputs of their graphs."""
    dtype = torch.half if precision == "fp16" else torch.float
    smolvlm = load_smolvlm(folder, dtype).to(device)
    tower = VisionTower(smolvlm)

    def language(embeddings: Tensor, positions: Tensor, mask: Tensor, wanted: Tensor, *past: Tensor) -> list:
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys.to(dtype), values.to(dtype), layer)
        states = smolvlm.model.text_model(
            inputs_embeds=embeddings.to(dtype),
            position_ids=positions,
            attention_mask=mask.to(dtype),
            cache=cache,
        ).last_hidden_state
        return [smolvlm.lm_head(states[:, wanted]), *(part for layer in cache for part in layer[:2])]

    return (
        TorchFunction(lambda pixels: [tower(pixels)], ["pixels"], ["embeddings"]),
        TorchFunction(language, ["embeddings", "positions", "mask", "wanted", *PAST], ["logits", *PRESENT]),
    )
