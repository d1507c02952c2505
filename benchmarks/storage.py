"""Measure what storage costs in quality: R@1 from previews, and recall under filters and deep paging.

Nothing here is timed. PostgreSQL is measured too where SCENEWISE_TEST_POSTGRES names its bin folder.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.backing import each_database
from benchmarks.synthetic import COLLECTION, Floats, record, vectors_like
from scenewise.cli.flags import with_settings
from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import NewPhoto
from scenewise.domain.queries import Query, SearchOptions
from scenewise.library.analysis import make_preview
from scenewise.settings import EngineSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.data.coco import read_coco
from scenewise_models.engine import Engine
from scenewise_models.evaluation.retrieval import recall_figures
from scenewise_models.pictures.decoding import decode

VECTORS, CHUNK, QUERIES, CAPTIONS_EACH = 100_000, 5000, 20, 2


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--photos", type=int, help="how many of coco/val's to use (default: all)")
@click.option("--vectors", "count", default=VECTORS, show_default=True)
@with_settings(EngineSettings)
def main(settings: EngineSettings, data: Path, photos: int | None, count: int) -> None:
    pictures, texts = preview_cost(Engine(settings), data, photos)
    vectors = vectors_like(pictures, count, np.random.default_rng(0))
    for name, url in each_database():
        print(name)
        search_recall(url, vectors, texts[:: max(1, len(texts) // QUERIES)])


def preview_cost(engine: Engine, data: Path, count: int | None) -> tuple[Floats, Floats]:
    """Print R@1 from originals and from previews. Return the vectors of coco/val's photos and captions."""

    def both_vectors(path: Path) -> list[Floats]:
        picture = decode(path.read_bytes())
        return [engine.analyse([one], None)[0].vector for one in (picture, decode(make_preview(picture)))]

    photos = read_coco(data / "coco", "val")[:count]
    captions = [[text] for photo in photos for text in photo.captions[:CAPTIONS_EACH]]
    with ThreadPoolExecutor(engine.workers) as workers:
        pairs = list(workers.map(both_vectors, [photo.path for photo in photos]))
        texts = np.concatenate(list(workers.map(engine.embed_texts, captions)))
    originals, previews = np.array(pairs).swapaxes(0, 1)
    photo_of_text = np.arange(len(photos)).repeat(CAPTIONS_EACH)
    for name, vectors in (("originals", originals), ("previews", previews)):
        print(f"From {name}: {recall_figures(vectors, texts, photo_of_text)['text_to_image']}")
    print(f"Mean cosine of the two: {np.vecdot(originals, previews).mean():.4f}", flush=True)
    return originals, texts


def search_recall(url: str, vectors: Floats, queries: Floats) -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder), url)) as database:
        store = Store(database)
        for start in range(0, len(vectors), CHUNK):
            photos = [
                NewPhoto(replace(record(n), metadata={"part": n % 1000}), vector, b"")
                for n, vector in enumerate(vectors[start : start + CHUNK], start)
            ]
            store.put(COLLECTION, "synthetic", photos)
        for parts, size, depth in ((1, 10, 100), (10, 50, 500), (1000, 10, 10), (1000, 50, 500)):
            _page(store, vectors, queries, parts, size, depth)


def _page(store: Store, vectors: Floats, queries: Floats, parts: int, size: int, depth: int) -> None:
    """Read pages of `size` hits down to `depth`, under a filter that matches `parts` photos in a thousand."""
    only = parse_filter({"metadata.part": {"lt": parts}}) if parts < 1000 else None
    passes = np.arange(len(vectors)) % 1000 < parts
    depth = min(depth, int(passes.sum()) // size * size)
    right = short = repeats = 0
    for query in queries:
        scopes = [SearchOptions(size, offset, only) for offset in range(0, depth, size)]
        pages = [store.search(COLLECTION, "synthetic", Query(query, scope)).results for scope in scopes]
        found = [int(hit.id) for page in pages for hit in page]
        right += len(set(found) & set(np.argsort(-np.where(passes, vectors @ query, -2))[:depth].tolist()))
        short += sum(len(page) < size for page in pages)
        repeats += len(found) - len(set(found))
    recall = right / depth / len(queries)
    print(f"  {parts / 10}% match, to hit {depth}: recall {recall:.4f}, {short=}, {repeats=}", flush=True)


if __name__ == "__main__":
    main()
