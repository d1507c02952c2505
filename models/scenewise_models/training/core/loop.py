"""The one optimisation loop: warm-up then linear decay, checkpoints and progress."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm

from scenewise_models.errors import ModelsError
from scenewise_models.training.core.muon import Muon, hidden_matrices
from scenewise_models.training.core.recipe import Schedule
from scenewise_models.training.core.workspace import Stage

CHECKPOINT_SECONDS = 30.0
_WARM_UP_SHARE = 0.04


def _optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    matrices = hidden_matrices(network) if schedule.muon else []
    rest = [weight for weight in network.parameters() if not any(weight is one for one in matrices)]
    groups = [
        {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": schedule.decay},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return [torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True), Muon(matrices, schedule.decay)]


def fit(network: nn.Module, loss: Callable[[int], Tensor], schedule: Schedule, stage: Stage) -> None:
    """Minimises `loss(step)`, which draws its own batch. Leaves the network in evaluation mode."""
    torch.set_flush_denormal(True)  # Tiny probabilities would otherwise slow a CPU several times over.
    optimisers = _optimisers(network, schedule)
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    checkpoint, first = stage.folder / "checkpoint.pt", 0
    if checkpoint.exists():
        first, *states = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    network.train()
    saved_at = time.monotonic()
    bar = tqdm(range(first, schedule.steps), stage.name, total=schedule.steps, initial=first, mininterval=5)
    for step in bar:
        stage.reseed(step)
        network.zero_grad()
        value = loss(step)
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        done = (step + 0.5) / schedule.steps
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate * min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))
            optimiser.step()

        if step % 10 == 0 or step == schedule.steps - 1:
            if not value.isfinite():
                raise ModelsError(
                    f"The {stage.name} stage diverged at step {step}. Lower its rate with --set."
                )
            bar.set_postfix(loss=f"{value.item():.4g}", refresh=False)
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            torch.save([step + 1, *(part.state_dict() for part in parts)], checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            saved_at = time.monotonic()
    network.eval()
    torch.set_flush_denormal(False)
