"""Recall at K in both directions, over all of a split's photos and captions at once."""

from statistics import fmean

import numpy as np
from numpy.typing import NDArray

_DEPTHS = (1, 5, 10)


def cosines(texts: NDArray, pictures: NDArray) -> NDArray:
    pictures, texts = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in (pictures, texts))
    return texts @ pictures.T


def recall_figures(pictures: NDArray, texts: NDArray, owners: NDArray) -> dict[str, dict[str, float]]:
    """Percentages by cosine, where text k describes picture `owners[k]`.

    A query counts at K where a right answer is among the first K. A tie ranks the wrong answer first.
    """
    similarity, right = cosines(texts, pictures), owners[:, None] == np.arange(len(pictures))
    return {"text_to_image": recalls(similarity, right), "image_to_text": recalls(similarity.T, right.T)}


def fold_figures(
    pictures: NDArray, texts: NDArray, owners: NDArray, size: int = 1000
) -> dict[str, dict[str, float]] | None:
    """Averages over consecutive folds, as COCO's 1K protocol does. Returns None with fewer than two."""
    folds = []
    for fold in range(len(pictures) // size):
        own = owners // size == fold
        folds.append(
            recall_figures(pictures[fold * size : (fold + 1) * size], texts[own], owners[own] % size)
        )
    if len(folds) < 2:
        return None
    return {
        way: {depth: fmean(one[way][depth] for one in folds) for depth in depths}
        for way, depths in folds[0].items()
    }


def recalls(similarity: NDArray, right: NDArray[np.bool_]) -> dict[str, float]:
    best = similarity.max(axis=1, where=right, initial=-np.inf, keepdims=True)
    wrong_ahead = (~(similarity < best) & ~right).sum(1)
    return {f"r{depth}": 100 * float((wrong_ahead < depth).mean()) for depth in _DEPTHS}
