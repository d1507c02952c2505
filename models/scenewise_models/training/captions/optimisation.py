"""Training a caption branch: cross-entropy, then self-critical CIDEr-D tuning, as in the paper."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.decoding import Memory
from scenewise_models.captioning.vocabulary import END, START, UNKNOWN
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import PADDING, Decoder, State
from scenewise_models.training.captions.examples import Examples, joined
from scenewise_models.training.captions.reward import Reward
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.precision import mixed_precision
from scenewise_models.training.core.recipe import Schedule, TuningRecipe
from scenewise_models.training.core.targets import CAPTION_LENGTH
from scenewise_models.training.core.workspace import Stage


def start_from_frequencies(decoder: Decoder, tokens: Tensor) -> None:
    size = len(decoder.word_bias)
    frequencies = tokens[tokens != PADDING].bincount(minlength=size)[:size].log1p()
    decoder.word_bias.data.copy_(frequencies - frequencies.mean())


def train_captioner(
    captioner: Captioner, sets: Sequence[tuple[Examples, float]], recipe: Schedule, stage: Stage
) -> None:
    """Each set of examples comes with its share of every batch."""
    total = sum(share for _, share in sets)
    parts = [examples.batches(max(1, round(recipe.batch * share / total)), stage) for examples, share in sets]

    def loss(step: int) -> Tensor:
        batch = joined([part(step) for part in parts])
        with mixed_precision(batch.tokens.device):
            memory = captioner(batch.scenes.regions, batch.names, batch.scenes.graphs)
            return captioner.decoder.loss(memory, batch.tokens)

    fit(captioner, loss, recipe, stage)


def _sample(decoder: Decoder, memory: Memory) -> tuple[Tensor, Tensor]:
    """Samples a caption for each row, and returns its tokens [B, T] and its log-probability [B]."""
    state, rows = decoder.start(memory), torch.arange(len(memory.summary), device=memory.summary.device)
    tokens, total = (
        rows.new_full((len(rows), CAPTION_LENGTH), PADDING),
        torch.zeros(len(rows), device=rows.device),
    )
    token, special = torch.full_like(rows, START), torch.tensor([START, UNKNOWN], device=rows.device)
    for place in range(CAPTION_LENGTH):
        logits, state, _ = decoder.step(memory, state, token)
        log_p = logits.float().index_fill(1, special, -1e4).log_softmax(-1)
        cumulative = log_p.detach().exp().cumsum(-1)
        token = torch.searchsorted(cumulative, torch.rand_like(cumulative[:, :1]) * cumulative[:, -1:])[:, 0]
        tokens[rows, place], total = (
            token,
            total.index_add(0, rows, -F.nll_loss(log_p, token, reduction="none")),
        )
        going = token != END
        if not going.any():
            break
        if not going.all():
            rows, token, memory = rows[going], token[going], memory.rows(going)
            state = State(*(one[going] for one in state))
    return tokens, total


def tune_captioner(
    captioner: Captioner, examples: Examples, reward: Reward, recipe: TuningRecipe, stage: Stage
) -> None:
    """Raises the chance of the samples that beat the picture's other samples."""
    batches = examples.batches(recipe.batch, stage)

    def loss(step: int) -> Tensor:
        captioner.decoder.eval()
        batch = batches(step)
        with mixed_precision(batch.tokens.device):
            memory = captioner(batch.scenes.regions, batch.names, batch.scenes.graphs)
            repeated = Memory(*(one.repeat_interleave(recipe.samples, 0) for one in memory))
            tokens, log_p = _sample(captioner.decoder, repeated)
        rewards = reward(tokens.unflatten(0, (-1, recipe.samples)), batch.rows)
        return -((rewards - rewards.mean(1, keepdim=True)).flatten() * log_p).mean()

    fit(captioner, loss, recipe, stage)


@torch.no_grad()
def move_towards(captioner: Captioner, tuned: Captioner, share: float) -> None:
    """Tuning also makes captions vaguer. Weights part of the way there score better than either end."""
    for weight, target in zip(captioner.parameters(), tuned.parameters(), strict=True):
        weight.lerp_(target, share)
