"""Measure search on Milvus Lite's gRPC server: recall@10 against exact search, and the cost of a photo.

The vectors are those of coco/train, and the queries are captions of coco/test and COCO's class names. The
records are those of a few real photos, repeated. It needs SCENEWISE_TEST_POSTGRES.
"""

import asyncio
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from unittest import mock

import click
import faiss
import numpy as np
import psycopg
from pymilvus import MilvusClient

from benchmarks.backing import MilvusServer, running_milvus, running_postgres
from scenewise.domain.files import FileRecord
from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Addition, NewPhoto
from scenewise.domain.queries import Floats, Query, SearchOptions
from scenewise.library.analysis import analyse
from scenewise.library.describer import LocalDescriber
from scenewise.settings import PipelineSettings
from scenewise.storage.search.milvus import server
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.data.coco import read_coco
from scenewise_models.engine import Engine
from scenewise_models.pictures.decoding import decode

NAME, RECORDS, CAPTIONS, CHUNK = "photos", 40, 120, 500
FIRST_DAY = datetime(2015, 1, 1)


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option(
    "--vectors", "kept", type=Path, required=True, help="a .npy file that keeps the photos' vectors"
)
@click.option("--no-recall", is_flag=True, help="stop after the copying")
def main(data: Path, kept: Path, no_recall: bool) -> None:
    inference, test = LocalDescriber(PipelineSettings()).inference, read_coco(data / "coco", "test")
    if not kept.exists():
        np.save(kept, _embed(inference.engine, [photo.path for photo in read_coco(data / "coco", "train")]))
    vectors = np.load(kept).astype(np.float32)
    names = sorted({name for photo in test for name, _ in photo.objects})
    texts = [photo.captions[0] for photo in test[:CAPTIONS]] + names
    queries = np.concatenate([inference.engine.embed_texts([text]) for text in texts])

    async def records() -> list[NewPhoto]:
        return [
            await analyse(inference, Addition(one.path.read_bytes()), str(one.id)) for one in test[:RECORDS]
        ]

    # A filter that selects by subject cuts a graph in a way that a random one does not.
    doglike = vectors @ queries[texts.index("dog")]
    is_doglike, number = doglike > np.quantile(doglike, 0.9), np.arange(len(vectors))
    filters = {
        "none": (None, number >= 0),
        "`not` half": ({"not": {"metadata.side": 0}}, number % 2 == 1),
        "three years of ten": ({"taken": {"lt": "2018"}}, number % 3650 < 1096),
        "one subject, a tenth": ({"metadata.dog": True}, is_doglike),
        "a range that holds 5%": ({"metadata.part": {"lt": 5}}, number % 100 < 5),
        "one in a hundred": ({"metadata.part": 7}, number % 100 == 7),
    }
    with ExitStack() as running:
        url = running.enter_context(running_postgres()).new_database()
        database = running.enter_context(closing(Database(Path(), url)))
        _write(Store(database), asyncio.run(records()), vectors, is_doglike)
        _print_database_size(url, len(vectors))
        milvus = running.enter_context(running_milvus())
        running.callback((store := Store(database, milvus.url)).index.close)
        _copy(store, len(vectors))
        if no_recall:
            return
        _build_graphs(milvus, len(vectors))
        for name, (only, passes) in filters.items():
            print(f"Recall@10, {name}: {_recall(store, queries, vectors, only, passes):.4f}", flush=True)


def _embed(engine: Engine, files: list[Path]) -> Floats:
    with ThreadPoolExecutor(engine.workers) as workers:
        scenes = workers.map(lambda path: engine.analyse([decode(path.read_bytes())], None)[0], files)
        return np.stack([scene.vector for scene in scenes]).astype(np.float16)


def _write(store: Store, records: list[NewPhoto], vectors: Floats, is_doglike: np.ndarray) -> None:
    """The previews are left out, as they are when they live in a bucket."""

    def photo(n: int) -> NewPhoto:
        path = f"/library/{n // 1000:05}/IMG_{n:08}.jpg"
        made = replace(
            records[n % len(records)].photo,
            id=str(n),
            content_hash=f"{n:064x}",
            taken=(FIRST_DAY + timedelta(days=n % 3650)).isoformat(),
            metadata={"side": n % 2, "part": n % 100, "dog": bool(is_doglike[n])},
        )
        return NewPhoto(
            made.with_file(FileRecord(path, "/library", f"{n}-{time.time_ns()}", n)), vectors[n], b""
        )

    for start in range(0, len(vectors), CHUNK):
        store.put(NAME, "benchmark", list(map(photo, range(start, min(start + CHUNK, len(vectors))))))


def _print_database_size(url: str, photos: int) -> None:
    tables = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
    with psycopg.connect(url) as connection:
        sizes = {table: size // photos for table, size in connection.execute(tables) if size > 20 * photos}
    print(f"PostgreSQL, bytes a photo: {sum(sizes.values())}, of which {sizes}", flush=True)


def _copy(store: Store, photos: int) -> None:
    start, cpu_start = time.perf_counter(), time.process_time()
    while store.index.copier.run_round():
        pass
    rate, cpu = photos / (time.perf_counter() - start), 1000 * (time.process_time() - cpu_start) / photos
    print(
        f"Copying: {rate:.0f} photos a second, with {cpu:.2f} ms of this process's CPU for each", flush=True
    )


def _build_graphs(milvus: MilvusServer, photos: int) -> None:
    """Milvus Lite scans what it has not flushed, so this flushes, and checks that the graphs hold it all."""
    client = MilvusClient(milvus.url)
    (name,) = client.list_collections()
    client.flush(name)
    client.release_collection(name)
    client.load_collection(name)
    files = list(milvus.data_dir.rglob("*.idx"))
    graphs = [faiss.read_index(str(file)) for file in files]
    assert sum(graph.ntotal for graph in graphs) > photos
    for graph in graphs:
        print(f"Built: {type(graph).__name__} of {graph.ntotal} vectors, M = {graph.hnsw.nb_neighbors(1)}")
    entries = client.query(name, f"key in {list(range(1, RECORDS + 1))}", ["terms", "comparable"])
    sizes = {
        "index": sum(file.stat().st_size for file in files) / photos,
        "terms": np.mean([8 * len(entry["terms"]) for entry in entries]),
        "values": np.mean([len(json.dumps(entry["comparable"], separators=",:")) for entry in entries]),
        "files of entries": sum(file.stat().st_size for file in milvus.data_dir.rglob("data_*")) / photos,
    }
    print(f"Milvus, bytes a photo: { {part: round(size) for part, size in sizes.items()} }", flush=True)


def _recall(store: Store, queries: Floats, vectors: Floats, only: object, passes: np.ndarray) -> float:
    best = np.argsort(-np.where(passes, queries @ vectors.T, -2))[:, :10]
    options, right = SearchOptions(filter=parse_filter(only)), 0
    with _searching_together(queries):
        for query, expected in zip(queries, best.tolist(), strict=True):
            hits = store.search(NAME, "benchmark", Query(query, options)).results
            right += len({int(hit.id) for hit in hits}.intersection(expected))
    return right / best.size


@contextmanager
def _searching_together(queries: Floats) -> Iterator[None]:
    """Milvus Lite takes seconds to evaluate a filter, so each call is made once, for all the queries."""
    nearest = server.Milvus.nearest
    for_all = cache(lambda milvus, name, *rest: nearest(milvus, name, queries, *rest))

    def for_one(milvus: server.Milvus, name: str, vectors: Floats, *rest: object) -> list[list[int]]:
        return [for_all(milvus, name, *rest)[np.argmax(queries @ vectors[0])]]

    with mock.patch.multiple(server.Milvus, nearest=for_one, passing=cache(server.Milvus.passing)):
        yield


if __name__ == "__main__":
    with mock.patch.multiple(server, _SECONDS=300, _QUICK_SECONDS=300):
        main()
