"""One key-value cache for several texts that begin alike.

All their tokens go into one sequence, and a mask lets each token see only its own text. So the picture and
the prompt are read and stored once, and a step reads the weights once for all the candidates.
"""

import numpy as np
from numpy.typing import NDArray

from scenewise_models.detailed.source import HEAD_WIDTH, KEY_HEADS, PAST
from scenewise_models.runtime.graphs import Array, Graph

Branch = tuple[int, ...]
"""The places of one text's tokens in the sequence."""
_UNSEEN = -1e4
"""It is added to an attention score, and fits half precision."""


class TokenTree:
    def __init__(self, language_model: Graph) -> None:
        self._language_model, self._cached = language_model, 0
        self._cache: list[Array] = [np.zeros((1, KEY_HEADS, 0, HEAD_WIDTH), np.float32)] * len(PAST)
        self._new: list[tuple[Branch, NDArray]] = []

    def grow(self, branch: Branch, embeddings: NDArray) -> Branch:
        """Adds tokens [n, WIDTH] after `branch`, which stays usable. Nothing is computed yet."""
        for embedding in embeddings:
            branch = (*branch, self._cached + len(self._new))
            self._new.append((branch, embedding))
        return branch

    def logits(self, branches: list[Branch]) -> NDArray[np.float32]:
        """Runs the new tokens, and returns what may follow each of these branches, which must end in one."""
        new, self._new = self._new, []
        mask = np.full((len(new), self._cached + len(new)), _UNSEEN, np.float32)
        for row, (branch, _) in zip(mask, new, strict=True):
            row[list(branch)] = 0
        logits, *self._cache = self._language_model(
            embeddings=np.array([[embedding for _, embedding in new]], np.float32),
            positions=np.array([[len(branch) - 1 for branch, _ in new]], np.int64),
            mask=mask[None, None],
            wanted=np.array([branch[-1] - self._cached for branch in branches], np.int64),
            **dict(zip(PAST, self._cache, strict=True)),
        )
        self._cached += len(new)
        return logits[0]
