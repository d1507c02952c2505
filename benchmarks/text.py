"""Measure the reading of text: what it finds, what it costs an add, and its look-up in a large collection."""

import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import click
import numpy as np

from benchmarks.servers import CHECKOUT_PROGRAM, Scenewise
from benchmarks.synthetic import COLLECTION, record
from scenewise.domain.photos import NewPhoto
from scenewise.domain.text import words
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.key_sets import EVERY_PHOTO
from scenewise.storage.sql.photo_rows import open_photos
from scenewise.storage.sql.read_text import keys_with_text
from scenewise.storage.store import Store
from scenewise_models.data.coco import read_coco
from scenewise_models.data.photos import captions_of

CLIENTS = 8
_GATE_SHUT = """
from scenewise_models.reading.gate import TextGate
TextGate.sees_text = lambda *_: False
from scenewise.cli import main
main()
"""
data_option = click.option("--data", type=Path, required=True, help="the folder that holds coco/")
main = click.Group(help=__doc__)


def _add_all(server: Scenewise, files: list[Path]) -> list[dict]:
    with ThreadPoolExecutor(CLIENTS) as clients:
        return list(clients.map(lambda path: server.add(path.read_bytes()), files))


def _test_photos(data: Path) -> list[Path]:
    return [photo.path for photo in read_coco(data / "coco", "test")]


@main.command()
@data_option
@click.argument("pictures", type=Path)
def finding(data: Path, pictures: Path) -> None:
    """Hide PICTURES among coco/test. Its metadata.jsonl gives each one's file_name, kind, text and phrase."""
    rows = [json.loads(line) for line in (pictures / "metadata.jsonl").read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as folder, Scenewise(Path(folder)) as server:
        queued = sum(one["text_state"] == "queued" for one in _add_all(server, _test_photos(data)))
        print(f"Of coco/test, {queued} are to be read. At the last reply: {server.status()['background']}")
        added = _add_all(server, [pictures / row["file_name"] for row in rows])
        while any(one["running"] for one in server.status()["background"]):
            time.sleep(1)
        print("file", "kind", "read", "first", "words found", "words", "caption", sep="\t")
        for row, one in zip(rows, added, strict=True):
            photo = server.request("GET", f"/v1/collections/added/images/{one['id']}")
            first = None
            if row["phrase"]:
                found = server.request("GET", "/v1/collections/added/search", fields={"q": row["phrase"]})
                first = [hit["id"] for hit in found["results"][:1]] == [one["id"]]
            true = set(words(row["text"]))
            counts = len(true.intersection(words(photo["text"]))), len(true)
            is_read = one["text_state"] == "queued"
            print(row["file_name"], row["kind"], is_read, first, *counts, photo["caption"], sep="\t")


@main.command()
@data_option
@click.option("--rounds", default=2, show_default=True)
def adding(data: Path, rounds: int) -> None:
    """Time adding coco/test until the last reply, by turns with reading and with the gate shut."""
    programs = {"with reading": CHECKOUT_PROGRAM, "gate shut": (sys.executable, "-c", _GATE_SHUT)}
    files, seconds = _test_photos(data), {name: [] for name in programs}
    for name, program in [*programs.items()] * rounds:
        with tempfile.TemporaryDirectory() as folder, Scenewise(Path(folder), program=program) as server:
            start = time.perf_counter()
            _add_all(server, files)
            seconds[name].append(round(time.perf_counter() - start, 2))
    print(seconds, f"ratio {min(seconds['with reading']) / min(seconds['gate shut']):.3f}")


@main.command()
@data_option
@click.option("--photos", default=100_000, show_default=True)
@click.option("--with-text", default=0.1, show_default=True, help="the share that hold about 100 words")
def lookup(data: Path, photos: int, with_text: float) -> None:
    """Time the look-up alone. The texts are COCO's captions, whose few words make for long lists."""
    sentences, chance = captions_of(read_coco(data / "coco", "train")), random.Random(0)
    texts = ["\n".join(chance.sample(sentences, 10)) * (chance.random() < with_text) for _ in range(photos)]
    phrases = [" ".join(text.split()[12:17]) for text in filter(None, texts)][:100]
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder))) as database:
        vector = np.full(4, 0.5, np.float32)
        added = [NewPhoto(replace(record(n), text=text), vector, b"") for n, text in enumerate(texts)]
        Store(database).put(COLLECTION, "synthetic", added)
        with open_photos(database, COLLECTION) as rows:
            for name, queries in {
                "phrases": phrases,
                "absent names": ["Waitrose Knightsbridge"] * 20,
            }.items():
                taken = []
                for query in queries:
                    start = time.thread_time()
                    keys_with_text(rows, query, EVERY_PHOTO)
                    taken.append(1000 * (time.thread_time() - start))
                print(f"{name}: median {median(taken):.1f} ms of CPU, most {max(taken):.1f} ms")


if __name__ == "__main__":
    main()
