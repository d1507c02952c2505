"""What the picture itself says about each word. The decoders know only what their captions taught them.

    evidence_c = the mean of the picture's probability for class c and its best region's score for c
    trust_w    = min(1, the evidence for the classes that w names / 0.4), and 1 where it names none
    agreement  = cosine(picture - the mean picture, the sum of a caption's word vectors)

The word vectors are trained so that their sum imitates the backbone's vector of the sentence, which would
take too long to compute for every candidate.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from scenewise_models.errors import SetupError
from scenewise_models.naming.tables import Floats, dot

GROUNDING_FILE = "grounding.safetensors"
NAME_WEIGHT = 3.2
"""The length of a name's vector in a caption's sum. It is that of a typical noun."""
_ENOUGH_EVIDENCE, LEAST_TRUST = 0.4, 0.01


@dataclass(frozen=True)
class Grounding:
    presence_weight: Floats  # [classes, BACKBONE_WIDTH]
    presence_bias: Floats
    meanings: Floats  # [classes, words]: 1 where the word names the class
    vectors: Floats  # [words, BACKBONE_WIDTH]
    mean_picture: Floats

    @classmethod
    def load(cls, folder: Path) -> "Grounding":
        try:
            stored = load_file(folder / GROUNDING_FILE)
        except (OSError, SafetensorError) as error:
            raise SetupError(f"Cannot read {GROUNDING_FILE} in {folder}: {error}") from error
        weight, bias, meanings, mean = (
            stored[name].astype(np.float32)
            for name in ("presence.weight", "presence.bias", "meanings", "mean_picture")
        )
        return cls(weight, bias, meanings, np.ascontiguousarray(stored["vectors"].T), mean)

    def save(self, folder: Path) -> None:
        arrays = {
            "presence.weight": self.presence_weight,
            "presence.bias": self.presence_bias,
            "meanings": self.meanings,
            "vectors": self.vectors.T,
            "mean_picture": self.mean_picture,
        }
        save_file(
            {name: np.ascontiguousarray(one, np.float16) for name, one in arrays.items()},
            folder / GROUNDING_FILE,
        )

    def with_words(self, vectors: Floats) -> "Grounding":
        """Appends words that name no class."""
        meanings = np.pad(self.meanings, ((0, 0), (0, len(vectors))))
        return replace(self, meanings=meanings, vectors=np.concatenate([self.vectors, vectors]))

    def class_trust(self, picture: Floats, scores: Floats, labels: np.ndarray) -> Floats:
        """Takes the unit picture vector and its regions. A value of 1 or more is full trust."""
        detected = np.zeros(len(self.meanings) + 1, np.float32)
        np.maximum.at(detected, labels, scores)
        present = 1 / (
            1 + np.exp(-dot(self.presence_weight, picture - self.mean_picture) - self.presence_bias)
        )
        return (present + detected[:-1]) / 2 / _ENOUGH_EVIDENCE

    def word_trust(self, class_trust: Floats) -> Floats:
        words, meanings, rest = self._class_words
        trust = np.ones(self.meanings.shape[1], np.float32)
        trust[words] = (dot(meanings, class_trust) + rest).clip(LEAST_TRUST, 1)
        return trust

    @cached_property
    def _class_words(self) -> tuple[np.ndarray, Floats, Floats]:
        """Holds the few words that name a class, their meanings [words, classes], and 1 less the most."""
        words = np.flatnonzero(self.meanings.any(0))
        return words, self.meanings.T[words], 1 - self.meanings.T[words].max(1)
