"""Muon (Jordan et al. 2024): momentum, with each matrix's update made orthogonal.

It learns much faster than AdamW in the few hundred steps that a CPU affords. torch's own version
always orthogonalises in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from scenewise_models.training.core.precision import mixed_precision

_MOMENTUM = 0.9
_BLOCK_ROWS = 256
_LEAST_SIDE = 96


def hidden_matrices(network: nn.Module) -> list[Tensor]:
    """Returns the weights that Muon suits, which are not embeddings, biases or narrow output layers."""
    layers = [one for one in network.modules() if isinstance(one, nn.Linear | nn.LSTMCell)]
    return [
        one
        for layer in layers
        for one in layer.parameters()
        if one.ndim == 2 and min(one.shape) >= _LEAST_SIDE
    ]


def orthogonalise(matrices: Tensor) -> Tensor:
    """Moves every singular value to near 1, by the quintic Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-12)
    for _ in range(4):
        gram = x @ x.mT
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Sequence[Tensor], decay: float) -> None:
        super().__init__([{"params": matrices}], {"lr": 0.0, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            # An LSTM's four gates are four matrices, and cost less apart.
            blocks = ahead.unflatten(0, (-1, _BLOCK_ROWS)) if len(ahead) % _BLOCK_ROWS == 0 else ahead
            # Sized like an AdamW step, so that one rate serves both.
            size = 0.2 * max(blocks.shape[-2:]) ** 0.5
            weight.mul_(1 - group["lr"] * group["decay"])
            with mixed_precision(weight.device):
                update = orthogonalise(blocks)
            weight.sub_(update.reshape_as(weight), alpha=group["lr"] * size)
