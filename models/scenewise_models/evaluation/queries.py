"""Queries other than a split's captions: a file of them in several languages, and single words."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.data.photos import Photo, read_json
from scenewise_models.errors import InputError
from scenewise_models.evaluation.retrieval import cosines, recalls


class Query(NamedTuple):
    text: str
    language: str
    photo: int
    """The place of its right answer in the split."""


def read_queries(path: Path, photos: Sequence[Photo]) -> list[Query]:
    """Reads JSON Lines of `file_name`, `text` and `language`, and keeps the queries for `photos`."""
    places = {photo.path.name: place for place, photo in enumerate(photos) if photo.path}
    try:
        rows = [(row["text"], row["language"], row["file_name"]) for row in read_json(path, lines=True)]
    except (KeyError, TypeError):
        raise InputError(f"Each line of {path} needs a file_name, a text and a language.") from None
    queries = [Query(text, language, places[name]) for text, language, name in rows if name in places]
    if not queries:
        raise InputError(f"No query in {path} names a photo of this split.")
    return queries


def language_figures(queries: Sequence[Query], texts: NDArray, pictures: NDArray) -> dict[str, float]:
    """Returns R@1 in per cent for each language. `texts` holds the queries' vectors."""
    similarity = cosines(texts, pictures)
    right = np.array([[query.photo] for query in queries]) == np.arange(len(pictures))
    languages = np.array([query.language for query in queries])
    return {
        language: recalls(similarity[languages == language], right[languages == language])["r1"]
        for language in dict.fromkeys(languages.tolist())
    }


def mean_average_precision(texts: NDArray, pictures: NDArray, right: NDArray[np.bool_]) -> float | None:
    """Averages, in per cent, over the queries for which `right` [queries, photos] marks a photo."""
    hits = np.take_along_axis(right, np.argsort(-cosines(texts, pictures), axis=1), axis=1)[right.any(1)]
    precisions = hits.cumsum(1) / np.arange(1, hits.shape[1] + 1)
    return 100 * float(precisions.mean(1, where=hits).mean()) if len(hits) else None
