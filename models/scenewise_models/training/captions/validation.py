"""Captions held-out scenes with the torch branches, through the served beam search, and scores them."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from scenewise_models.captioning.beam import BeamOptions, Hypothesis, Step, beam_search, late_fusion
from scenewise_models.captioning.decoding import Decoding, WordScores, grounded_search
from scenewise_models.captioning.vocabulary import END, Vocabulary
from scenewise_models.networks.captioner import Captioner
from scenewise_models.networks.decoder import PADDING
from scenewise_models.networks.grounding import Grounding
from scenewise_models.networks.head_functions import step_function
from scenewise_models.runtime.graphs import on_host
from scenewise_models.runtime.torch_runtime import torch_graph
from scenewise_models.training.captions.cider import Cider
from scenewise_models.training.core.targets import Captions, pad_words
from scenewise_models.training.scene.scenes import Scenes

log = logging.getLogger(__name__)

ALPHAS = (0.3, 0.4, 0.5, 0.6, 0.7)
_LENGTH_POWERS = (0.0, 0.5, 1.0)


def _step(captioner: Captioner, scenes: Scenes) -> Step:
    step = torch_graph(step_function(captioner.decoder), scenes.scores.device, ["next_state"])
    return Decoding(step, captioner.start(scenes.regions, scenes.graphs))


def best_of(found: list[list[Hypothesis]], length_power: float) -> list[Hypothesis]:
    return [max(beam, key=lambda one: one.score(length_power)) for beam in found]


class CaptionValidator:
    def __init__(
        self, scenes: Scenes, captions: Captions, vocabulary: Vocabulary, grounding: Grounding | None
    ) -> None:
        """Without `grounding`, the decoders alone are judged."""
        references = captions.references()
        self._cider = Cider(references.masked_fill(references == END, PADDING))
        self._scenes, self._vocabulary, self._grounding = scenes, vocabulary, grounding

    @torch.no_grad()
    def search(self, branches: Sequence[Captioner], alpha: float = 0.5) -> list[list[Hypothesis]]:
        """Decodes with one branch, or with the semantic and the spatial one fused."""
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
        return grounded_search(
            step, WordScores(*map(on_host, scores)), BeamOptions(), self._vocabulary.forbidden
        )

    def scores(self, found: list[list[Hypothesis]], length_power: float = 0.0) -> Tensor:
        """Returns each photo's CIDEr-D, times 100."""
        best = [one.words for one in best_of(found, length_power)]
        device = self._scenes.scores.device
        return (
            100
            * self._cider(pad_words(best).to(device)[:, None], torch.arange(len(best), device=device))[:, 0]
        )

    def choose_fusion(self, branches: Sequence[Captioner]) -> tuple[float, float]:
        """Returns the best alpha and length power."""
        tried: dict[tuple[float, float], float] = {}
        for alpha in ALPHAS:
            found = self.search(branches, alpha)
            tried |= {(alpha, power): float(self.scores(found, power).mean()) for power in _LENGTH_POWERS}
        best = max(tried, key=tried.__getitem__)
        log.info("captions: alpha %.1f, length power %.1f, val CIDEr-D %.1f", *best, tried[best])
        return best
