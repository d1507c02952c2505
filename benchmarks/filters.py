"""Time searches under filters, through HTTP, against a plain search of the same synthetic collection."""

import json
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import click
import numpy as np

from benchmarks.servers import Scenewise
from benchmarks.synthetic import CHUNK, COLLECTION, record, vectors_like
from benchmarks.timing import latencies
from scenewise.domain.photos import NewPhoto
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.data.coco import read_coco
from scenewise_models.engine import Engine
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import decode

QUERIES = 40
FILTERS = {
    "none": None,
    "one photo in a thousand": {"metadata.part": 7},
    "one in a hundred": {"metadata.part": {"lt": 10}},
    "half": {"metadata.side": "left"},
    "a range that holds nine in ten": {"metadata.part": {"lt": 900}},
    "`not` half": {"not": {"metadata.side": "left"}},
    "`ne` one in a thousand": {"metadata.part": {"ne": 7}},
    "63 `ne` clauses": {"and": [{"metadata.part": {"ne": part}} for part in range(63)]},
    "63 clauses that each hold most photos": {"and": [{"metadata.part": {"gt": part}} for part in range(63)]},
}


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--photos", default=200_000, show_default=True)
@click.option("--data-dir", type=Path, help="a folder that keeps the collection for the next run")
def main(data: Path, photos: int, data_dir: Path | None) -> None:
    real = read_coco(data / "coco", "val")
    queries = [photo.captions[0] for photo in real[:QUERIES]]
    with tempfile.TemporaryDirectory() as temporary:
        if not (data_dir and data_dir.exists()):
            _write(data_dir or Path(temporary), [photo.path for photo in real], photos)
        with Scenewise(data_dir or Path(temporary)) as server:
            for name, only in FILTERS.items():

                def search(query: str, only: str = json.dumps(only)) -> None:
                    fields = {"q": query, "filter": only}
                    server.request("GET", f"/v1/collections/{COLLECTION}/search", fields=fields)

                search("a photo")
                print(f"{name:<40}{median(latencies(search, queries)):7.1f} ms", flush=True)


def _write(data_dir: Path, files: list[Path], count: int) -> None:
    engine, random = Engine(EngineOptions()), np.random.default_rng(0)
    real = np.stack([engine.analyse([decode(path.read_bytes())], None)[0].vector for path in files])

    def photo(number: int, vector: np.ndarray) -> NewPhoto:
        metadata = {"part": number % 1000, "side": "left" if number % 2 else "right"}
        return NewPhoto(replace(record(number), metadata=metadata, caption_id=engine.caption_id), vector, b"")

    with closing(Database(data_dir)) as database:
        for start in range(0, count, CHUNK):
            vectors = vectors_like(real, min(CHUNK, count - start), random)
            Store(database).put(
                COLLECTION, engine.search_id, [photo(*one) for one in enumerate(vectors, start)]
            )


if __name__ == "__main__":
    main()
