"""Token merging, after Bolya et al., ICLR 2023: tokens that are nearly alike share one row of work.

Departures: tokens merge once, wherever they are within a cosine distance of each other, so that a busy
picture or a long text keeps more of them; and they are unmerged afterwards, so that shapes do not change.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

FAR = 4.0
"""More than any cosine distance."""


def membership(keys: Tensor, distance: Tensor) -> Tensor:
    """Assigns each of the tokens `keys` [B, N, D] to a group, and returns that one-hot [B, N, G].

    A token founds a group unless a later one is within `distance`; every token joins its nearest founder.
    A row's groups do not depend on its other rows, which only add empty groups.
    """
    unit = F.normalize(keys, dim=-1)
    apart = 1 - unit @ unit.mT
    place = torch.arange(keys.shape[1], device=keys.device)
    ignored = (place <= place[:, None]) | (place[:, None] == 0)
    founds = (apart + FAR * ignored).amin(-1) > distance
    columns = founds.sum(0).nonzero()[:, 0]
    torch._check(
        columns.shape[0] > 1
    )  # The exporter must know this; it is why the first token always founds.
    nearest = (apart + FAR * ~founds[:, None]).argmin(-1)
    return (nearest[..., None] == columns).to(keys.dtype)


def run_merged(blocks: Iterable[Any], states: Tensor, members: Tensor) -> Tensor:
    """Runs `blocks` on each group's mean, and adds the group's change to each of its tokens [B, N, D]."""
    sizes = members.sum(1, keepdim=True)
    means = (members / sizes.clamp(min=1)).mT @ states
    # A group draws the attention of all its members. ONNX Runtime does not broadcast this over the queries.
    attention_bias = sizes.log()[:, None].expand(-1, -1, members.shape[-1], -1)
    merged = means
    for block in blocks:
        merged = block(merged, attention_bias)
    return states + members @ (merged - means)
