"""One branch of GCN-LSTM: regions and names, a GCN over a graph, and a decoder.

The product has a `semantic` and a `spatial` branch, fused late. The other kinds are the paper's
ablations: no graph, and both graphs concatenated before or after attention.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.captioning.decoding import DECODER_WIDTH, Memory
from scenewise_models.captioning.nodes import NameNodes
from scenewise_models.networks.decoder import Decoder
from scenewise_models.networks.gated_gcn import GatedGcn
from scenewise_models.networks.name_nodes import NameEncoder, with_name_edges
from scenewise_models.networks.regions import RegionEncoder
from scenewise_models.scene.regions import Regions
from scenewise_models.scene.spatial_graph import SPATIAL_CLASSES

GRAPHS_OF_KIND = {
    "semantic": ("semantic",),
    "spatial": ("spatial",),
    "no-graph": (),
    "fused-before": ("semantic", "spatial"),
    "fused-after": ("semantic", "spatial"),
}


class Captioner(nn.Module):
    def __init__(
        self,
        kind: str,
        classes: int,
        predicates: int,
        words: int,
        names: int,
        width: int = DECODER_WIDTH,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.labels = {"semantic": predicates + bool(names), "spatial": SPATIAL_CLASSES + bool(names)}
        self.names = NameEncoder(width) if names else None
        self.joined = kind == "fused-before"
        self.regions = RegionEncoder(classes, width)
        self.gcns = nn.ModuleDict(
            {graph: GatedGcn(width, self.labels[graph]) for graph in GRAPHS_OF_KIND[kind]}
        )
        self.norm = nn.LayerNorm(width)
        count = max(len(self.gcns), 1)
        self.whole = nn.Sequential(nn.Dropout(dropout), nn.Linear(BACKBONE_WIDTH, count * width))
        views = 1 if self.joined else count
        self.decoder = Decoder(words, width, count * width // views, views, dropout, names)

    def forward(self, regions: Regions, names: NameNodes, graphs: Mapping[str, Tensor]) -> Memory:
        v, present = self.regions(regions), regions.present
        if self.names:
            v, present = torch.cat([v, self.names(names)], 1), torch.cat([present, names.present], 1)
            graphs = {
                one: with_name_edges(graphs[one], regions, names, self.labels[one]) for one in self.gcns
            }
        views = [
            self.norm(view)
            for view in [gcn(v, graphs[name]) for name, gcn in self.gcns.items()] or [v.relu()]
        ]
        values = torch.cat(views, -1)[:, None] if self.joined else torch.stack(views, 1)
        memory = self.decoder.remember(values, present)
        return memory._replace(summary=memory.summary + self.whole(regions.features[:, 0]))
