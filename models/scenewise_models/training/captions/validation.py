"""Captions held-out scenes with the torch branches, through the served beam search, and scores them."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scenewise_models.captioning.beam import BeamOptions, Hypothesis, Step, beam_search, late_fusion
from scenewise_models.captioning.grounded_search import Grounds, grounded_search
from scenewise_models.captioning.vocabulary import END, Vocabulary
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import PADDING, State
from scenewise_models.networks.grounding import Grounding
from scenewise_models.training.captions.cider import Cider
from scenewise_models.training.core.targets import Captions, pad_words
from scenewise_models.training.scene.scenes import Scenes

log = logging.getLogger(__name__)

ALPHAS = (0.3, 0.4, 0.5, 0.6, 0.7)
_LENGTH_POWERS = (0.0, 0.5, 1.0)


def _step(captioner: Captioner, scenes: Scenes) -> Step:
    decoder, memory = captioner.decoder, captioner(scenes.regions, scenes.graphs)
    state = decoder.start(memory)

    def step(parents: NDArray[np.int64], words: NDArray[np.int64]) -> NDArray[np.float32]:
        nonlocal memory, state
        rows, fed = (torch.from_numpy(one).to(state.h1.device) for one in (parents, words))
        memory = memory.rows(rows)
        state, _ = decoder.advance(memory, State(*(one[rows] for one in state)), decoder.embed(fed))
        return decoder.logits(state.h2).softmax(-1).cpu().numpy()

    return step


def best_of(found: list[list[Hypothesis]], length_power: float) -> list[Hypothesis]:
    return [max(beam, key=lambda one: one.merit(length_power)) for beam in found]


class CaptionJudge:
    def __init__(
        self, scenes: Scenes, captions: Captions, vocabulary: Vocabulary, grounding: Grounding | None
    ) -> None:
        """Without `grounding`, the decoders alone are judged."""
        references = captions.references()
        self._cider = Cider(references.masked_fill(references == END, PADDING))
        self._scenes, self._vocabulary, self._grounding = scenes, vocabulary, grounding

    @torch.no_grad()
    def search(self, branches: Sequence[Captioner], alpha: float = 0.5) -> list[list[Hypothesis]]:
        """With one branch, or with the semantic and the spatial one fused."""
        found = []
        for start in range(0, len(self._scenes.scores), 100):
            scenes = self._scenes.rows(slice(start, start + 100))
            steps = [_step(branch, scenes) for branch in branches]
            step = late_fusion(steps[0], steps[1], alpha) if len(steps) == 2 else steps[0]
            found += self._search(step, scenes)
        return found

    def _search(self, step: Step, scenes: Scenes) -> list[list[Hypothesis]]:
        if self._grounding is None:
            return beam_search(step, len(scenes.scores), BeamOptions(), self._vocabulary.forbidden)
        scores = self._grounding(scenes.pooled, scenes.scores, scenes.labels)
        grounds = Grounds(*(one.numpy(force=True) for one in scores))
        return grounded_search(step, grounds, BeamOptions(), self._vocabulary.forbidden)

    def scores(self, found: list[list[Hypothesis]], length_power: float = 0.0) -> Tensor:
        """Each photo's CIDEr-D, times 100."""
        best = [one.words for one in best_of(found, length_power)]
        device = self._scenes.scores.device
        return (
            100
            * self._cider(pad_words(best).to(device)[:, None], torch.arange(len(best), device=device))[:, 0]
        )

    def choose_fusion(self, branches: Sequence[Captioner]) -> tuple[float, float]:
        """The best alpha and length power."""
        tried: dict[tuple[float, float], float] = {}
        for alpha in ALPHAS:
            found = self.search(branches, alpha)
            tried |= {(alpha, power): float(self.scores(found, power).mean()) for power in _LENGTH_POWERS}
        best = max(tried, key=tried.__getitem__)
        log.info("captions: alpha %.1f, length power %.1f, val CIDEr-D %.1f", *best, tried[best])
        return best
