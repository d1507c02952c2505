"""Training a caption branch: cross-entropy, then self-critical CIDEr-D tuning, as in the paper."""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenewise_models.captioning.decoding import Memory
from scenewise_models.captioning.vocabulary import END, START, UNKNOWN
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import PADDING, Decoder, State
from scenewise_models.training.captions.cider import Cider
from scenewise_models.training.captions.hallucination import Hallucinations
from scenewise_models.training.core.loop import fit
from scenewise_models.training.core.recipe import CaptionRecipe, TuningRecipe
from scenewise_models.training.core.targets import CAPTION_LENGTH
from scenewise_models.training.core.workspace import Stage
from scenewise_models.training.scene.pairs import PairSampler


def start_from_frequencies(decoder: Decoder, words: Tensor) -> None:
    frequencies = words[words != PADDING].bincount(minlength=len(decoder.word_bias)).log1p()
    decoder.word_bias.data.copy_(frequencies - frequencies.mean())


def train_captioner(captioner: Captioner, pairs: PairSampler, recipe: CaptionRecipe, stage: Stage) -> None:
    words, batch = pairs.captions.words, pairs.batches(stage, recipe.batch, recipe.photoless_share)

    def loss(step: int) -> Tensor:
        scenes, caption, _ = batch(step)
        return captioner.decoder.loss(captioner(scenes.regions, scenes.graphs), words[caption])

    fit(captioner, loss, recipe, stage)


def _sample(decoder: Decoder, memory: Memory) -> tuple[Tensor, Tensor]:
    """Samples a caption for each row, and returns its words [B, T], and its log-probability [B]."""
    state, rows = decoder.start(memory), torch.arange(len(memory.summary), device=memory.summary.device)
    words, total = rows.new_full((len(rows), CAPTION_LENGTH), PADDING), memory.summary.new_zeros(len(rows))
    word, special = torch.full_like(rows, START), torch.zeros_like(decoder.word_bias)
    special[START : UNKNOWN + 1] = -1e4
    for place in range(CAPTION_LENGTH):
        state, _ = decoder.advance(memory, state, decoder.embed(word))
        log_p = (decoder.logits(state.h2) + special).log_softmax(-1)
        cumulative = log_p.detach().exp().cumsum(-1)
        word = torch.searchsorted(cumulative, torch.rand_like(cumulative[:, :1]) * cumulative[:, -1:])[:, 0]
        words[rows, place], total = word, total.index_add(0, rows, -F.nll_loss(log_p, word, reduction="none"))
        going = word != END
        if not going.any():
            break
        if not going.all():
            rows, word, memory = rows[going], word[going], memory.rows(going)
            state = State(*(one[going] for one in state))
    return words, total


def tune_captioner(
    captioner: Captioner,
    pairs: PairSampler,
    invents: Hallucinations | None,
    recipe: TuningRecipe,
    stage: Stage,
) -> None:
    """Raises the chance of the samples that beat the picture's other samples.

    The end token counts as a word in the reward. Without it, "... on a table with a" scores well.
    """
    cider = Cider(pairs.captions.references())
    batch = pairs.batches(stage, recipe.batch, recipe.photoless_share)

    def loss(step: int) -> Tensor:
        captioner.decoder.eval()
        scenes, _, photo = batch(step)
        memory = captioner(scenes.regions, scenes.graphs)
        words, log_p = _sample(
            captioner.decoder, Memory(*(one.repeat_interleave(recipe.samples, 0) for one in memory))
        )
        words = words.unflatten(0, (-1, recipe.samples))
        reward = cider(words, photo) - (recipe.hallucination * invents(words, photo) if invents else 0)
        advantage = (reward - reward.mean(1, keepdim=True)).flatten()
        return -(advantage * log_p).mean()

    fit(captioner, loss, recipe, stage)


@torch.no_grad()
def move_halfway(captioner: Captioner, tuned: Captioner) -> None:
    """Tuning also makes captions vaguer. The weights halfway there score better than either end."""
    for weight, target in zip(captioner.parameters(), tuned.parameters(), strict=True):
        weight.lerp_(target, 0.5)
