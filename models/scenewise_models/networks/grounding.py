"""What the picture itself says about each word. The decoders know only what their captions taught them.

    evidence_c = the mean of the picture's probability for class c and its best region's score for c
    trust_w    = min(1, the evidence for the classes that w names / 0.4), and 1 where it names none
    fit_w      = e_w . normalise(picture - the mean picture)

e_w is the backbone's own vector of word w, less the mean word's, times the word's rarity.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenewise_models.backbone.sizes import BACKBONE_WIDTH
from scenewise_models.captioning.decoding import WordScores

_ENOUGH_EVIDENCE, _LEAST_TRUST = 0.4, 0.01


class Grounding(nn.Module):
    meanings: Tensor
    """[classes, words]: 1 where the word names the class."""
    masses: Tensor
    mean_picture: Tensor

    def __init__(self, classes: int, words: int) -> None:
        super().__init__()
        self.presence = nn.Linear(BACKBONE_WIDTH, classes)
        self.vectors = nn.Parameter(torch.zeros(BACKBONE_WIDTH, words))
        self.register_buffer("meanings", torch.zeros(classes, words))
        self.register_buffer("masses", torch.zeros(words))
        self.register_buffer("mean_picture", torch.zeros(BACKBONE_WIDTH))

    def add_words(self, count: int) -> None:
        """Appends words, about which it has no opinion."""
        self.vectors = nn.Parameter(F.pad(self.vectors.detach(), (0, count)), requires_grad=False)
        self.meanings, self.masses = F.pad(self.meanings, (0, count)), F.pad(self.masses, (0, count))

    def forward(self, pooled: Tensor, scores: Tensor, labels: Tensor) -> WordScores:
        """Reads the pooled vectors [B, BACKBONE_WIDTH], and the regions' scores and labels [B, R]."""
        picture = F.normalize(pooled, dim=-1) - self.mean_picture
        classes = torch.arange(self.presence.out_features, device=labels.device)
        detected = (scores[..., None] * (labels[..., None] == classes)).amax(1)
        evidence = (self.presence(picture).sigmoid() + detected) / 2
        named = self.meanings.amax(0)
        trust = (evidence @ self.meanings / _ENOUGH_EVIDENCE + 1 - named).clamp(_LEAST_TRUST, 1)
        fit = F.normalize(picture, dim=-1) @ self.vectors
        return WordScores(trust, fit, self.masses.expand_as(fit))
