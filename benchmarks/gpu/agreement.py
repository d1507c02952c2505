"""One engine's vectors and captions against another's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np

from scenewise_models.data.photos import Photo
from scenewise_models.engine import Engine
from scenewise_models.pictures.decoding import decode
from scenewise_models.training.captions.cider import text_ciders

LEAST_COSINE, MOST_CIDER_GAP = 0.995, 1.0


@dataclass(frozen=True)
class Agreement:
    picture_cosine: float
    """The least, as is `text_cosine`."""
    text_cosine: float
    cider: float
    expected_cider: float
    same_captions: float

    @property
    def holds(self) -> bool:
        close = self.picture_cosine >= LEAST_COSINE and self.text_cosine >= LEAST_COSINE
        return close and abs(self.cider - self.expected_cider) <= MOST_CIDER_GAP

    def __str__(self) -> str:
        return (
            "| Against the CPU in fp32 | Found | Needed |\n|---|---|---|\n"
            f"| Least cosine, pictures | {self.picture_cosine:.4f} | {LEAST_COSINE} |\n"
            f"| Least cosine, texts | {self.text_cosine:.4f} | {LEAST_COSINE} |\n"
            f"| CIDEr-D | {self.cider:.1f} | within {MOST_CIDER_GAP:g} of {self.expected_cider:.1f} |\n"
            f"| The same caption | {self.same_captions:.1%} | |"
        )


def compare(
    engine: Engine, trusted: Engine, files: Sequence[bytes], references: Sequence[Sequence[str]]
) -> Agreement:
    photos = [Photo(number, None, list(captions)) for number, captions in enumerate(references)]
    queries = [captions[0] for captions in references]
    (pictures, texts, captions), (true_pictures, true_texts, true_captions) = (
        _results(one, files, queries) for one in (engine, trusted)
    )
    return Agreement(
        float(np.vecdot(pictures, true_pictures).min()),
        float(np.vecdot(texts, true_texts).min()),
        float(text_ciders(captions, photos).mean()),
        float(text_ciders(true_captions, photos).mean()),
        float(np.mean(np.array(captions) == np.array(true_captions))),
    )


def _results(
    engine: Engine, files: Sequence[bytes], queries: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    def in_batches(run: Callable, items: Sequence) -> list:
        batches = [
            items[start : start + engine.batch_size] for start in range(0, len(items), engine.batch_size)
        ]
        with ThreadPoolExecutor(engine.workers) as workers:
            return list(chain.from_iterable(workers.map(run, batches)))

    scenes = in_batches(
        lambda batch: engine.analyse([decode(one, engine.picture_side) for one in batch]), files
    )
    return (
        np.stack([scene.vector for scene in scenes]),
        np.stack(in_batches(engine.embed_texts, queries)),
        [scene.captions[0].text for scene in scenes],
    )
