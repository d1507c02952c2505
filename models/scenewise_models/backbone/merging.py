"""Token merging, after Bolya et al., ICLR 2023: tokens that are nearly alike share one row of work.

Departures: tokens merge once, wherever they are within a cosine distance of each other, so that a busy
picture or a long text keeps more of them; the distance counts for more between tokens that the pooled vector
is likely to draw on; and they are unmerged afterwards, so that shapes do not change.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

SALIENCE_RANGE = (0.2, 2.0)
FAR = 8.0
"""More than any cosine distance times any salience."""


def salience(states: Tensor, probe: Tensor) -> Tensor:
    """Estimates [B, N] how much each token will count, by a linear `probe` [D + 1]. About 1 is usual."""
    return (F.layer_norm(states, states.shape[-1:]) @ probe[:-1] + probe[-1]).clamp(*SALIENCE_RANGE)


def fit_probe(states: Tensor, shares: Tensor, ridge: float = 300) -> Tensor:
    """Fits `salience` to the tokens' `shares` [B, N] in the pooled vector, of which it predicts a root."""
    rows = F.pad(F.layer_norm(states, states.shape[-1:]).flatten(0, 1), (0, 1), value=1)
    wanted = (shares / shares.mean(1, keepdim=True)).flatten() ** 0.25
    return torch.linalg.solve(rows.T @ rows + ridge * torch.eye(rows.shape[1]), rows.T @ wanted)


def membership(keys: Tensor, saliences: Tensor, distance: Tensor) -> Tensor:
    """Assigns each of the tokens `keys` [B, N, D] to a group, and returns that one-hot [B, N, G].

    A token founds a group unless a later one is within `distance`; every token joins its nearest founder.
    A row's groups do not depend on its other rows, which only add empty groups.
    """
    unit = F.normalize(keys, dim=-1)
    apart = (1 - unit @ unit.mT) * (saliences[:, None] / 2 + saliences[..., None] / 2)
    place = torch.arange(keys.shape[1], device=keys.device)
    ignored = (place <= place[:, None]) | (place[:, None] == 0)
    founds = (apart + FAR * ignored).amin(-1) > distance
    columns = founds.sum(0).nonzero()[:, 0]
    # The exporter must know this; it is why the first token always founds.
    torch._check(columns.shape[0] > 1)
    nearest = (apart + FAR * ~founds[:, None]).argmin(-1)
    return (nearest[..., None] == columns).to(keys.dtype)


def run_merged(blocks: Iterable[Any], states: Tensor, members: Tensor) -> Tensor:
    """Runs `blocks` on each group's mean, and adds the group's change to each of its tokens [B, N, D]."""
    sizes = members.sum(1, keepdim=True)
    averaging = (members / sizes.clamp(min=1)).mT
    means = averaging @ states
    # A mean is shorter than its tokens, which would let the blocks change it too much.
    merged = means * (averaging @ _lengths(states) / _lengths(means).clamp(min=1e-3))
    # A group draws the attention of all its members. ONNX Runtime does not broadcast this over the queries.
    attention_bias = sizes.log()[:, None].expand(-1, -1, members.shape[-1], -1)
    for block in blocks:
        merged = block(merged, attention_bias)
    return states + members @ (merged - means)


def _lengths(tokens: Tensor) -> Tensor:
    """The unit is large, so that no square overflows in half precision."""
    return (tokens / 32).norm(dim=-1, keepdim=True)
