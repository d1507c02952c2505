"""The two products behind naming that are large enough to run as graphs. `naming/` does the rest.

A box's vector is a linear map of the patch tokens under it. The map imitates the backbone's own pooling
head, so the vector can be compared with any name.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.naming.tables import TABLES_FILE
from scenewise_models.networks.boxes import pool_under
from scenewise_models.runtime.graphs import TorchFunction


class Naming(nn.Module):
    def __init__(self, names: int) -> None:
        super().__init__()
        self.integers = nn.Parameter(torch.zeros(names, BACKBONE_WIDTH))
        self.box = nn.Linear(BACKBONE_WIDTH, BACKBONE_WIDTH)

    @classmethod
    def load(cls, folder: Path) -> "Naming":
        stored = load_file(folder / TABLES_FILE)
        naming = cls(len(stored["integers"]))
        naming.load_state_dict({name: stored[name] for name in naming.state_dict()})
        return naming.eval()

    def functions(self) -> dict[str, TorchFunction]:
        def box_vectors(tokens: Tensor, boxes: Tensor) -> list[Tensor]:
            return [F.normalize(self.box(pool_under(tokens[..., -BACKBONE_WIDTH:], boxes)), dim=-1)]

        return {
            "name_products": TorchFunction(lambda query: [query @ self.integers.T], ["query"], ["products"]),
            "box_vectors": TorchFunction(box_vectors, ["tokens", "any_boxes"], ["vectors"]),
        }
