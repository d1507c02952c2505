"""Names as nodes of GCN-LSTM's graphs, which gives the decoders an open vocabulary. The paper has none.

    v_k = MLP(the name's vector) + W [presence, share, rank, countable]

Nothing is learned for a single name, so one that training never saw works as well as any. A name's node has
an edge, with a label of its own, to the whole picture and to each region of its class.
"""

import torch
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.captioning.nodes import NAME_FEATURES, NameNodes
from scenewise_models.scene.regions import Regions


class NameEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.meaning = nn.Sequential(nn.Linear(BACKBONE_WIDTH, width), nn.GELU(), nn.Linear(width, width))
        self.evidence = nn.Linear(NAME_FEATURES, width, bias=False)

    def forward(self, names: NameNodes) -> Tensor:
        meaning = self.meaning(BACKBONE_WIDTH**0.5 * names.name_vectors)
        return 2 * meaning + self.evidence(2 * names.name_features - 1)


def with_name_edges(edges: Tensor, regions: Regions, names: NameNodes, label: int) -> Tensor:
    """Extends a graph [B, R, R] to [B, R + K, R + K], with edges of `label` from names to regions."""
    named = (names.name_labels[:, :, None] == regions.labels[:, None]) & regions.present[:, None]
    whole = regions.labels[:, None] == regions.labels[:, None, :1]
    links = ((named | whole) & names.present[:, :, None]).to(edges.dtype) * label
    rows = torch.cat([edges, links], 1)
    # CUDA has no kernel that pads integers.
    return torch.cat([rows, rows.new_zeros(rows.shape[0], rows.shape[1], links.shape[1])], 2)
