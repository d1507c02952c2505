"""Text to the token ids that the text tower reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray

from scenewise_models.backbone.sizes import TEXT_LENGTH
from scenewise_models.backbone.source import TOKENIZER_FILE

PAD_ID = 0


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.enable_truncation(TEXT_LENGTH)
        self._tokenizer.no_padding()

    def encode(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns padded ids [n, 64], and how many of each row are real [n], the end token included."""
        ids = np.full((len(texts), TEXT_LENGTH), PAD_ID, np.int64)
        lengths = np.zeros(len(texts), np.int64)
        for row, text in enumerate(texts):
            real = self._tokenizer.encode(text.lower()).ids
            ids[row, : len(real)] = real
            lengths[row] = len(real)
        return ids, lengths
