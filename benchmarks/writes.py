"""Measure how many prepared photos a second go into the store, with every commit synced to disk.

The models analyse a few real photos first. Copies of those, each with its own id, hash, date and vector,
are then written. PostgreSQL is started from SCENEWISE_TEST_POSTGRES, unless --database-url names one.
"""

import hashlib
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from threading import Barrier

import click
import numpy as np
import psutil

from benchmarks.backing import running_postgres
from benchmarks.synthetic import vectors_like
from scenewise.domain.files import FileRecord
from scenewise.domain.photos import Description, NewPhoto, Photo
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.terms import terms_of
from scenewise.storage.store import Store

COLLECTION, MODEL, REAL_PHOTOS, GROUP = "benchmark-writes", "synthetic", 32, 128


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--photos", default=16_000, show_default=True, help="how many to write to PostgreSQL")
@click.option("--writers", default=3, show_default=True, help="how many processes write at once")
@click.option("--database-url", help="an empty PostgreSQL database")
def main(data: Path, photos: int, writers: int, database_url: str | None) -> None:
    real = analysed(sorted((data / "coco/val").iterdir())[:REAL_PHOTOS])
    samples = copies(real, range(len(real)))
    print(
        f"A photo has {np.mean([len(terms_of(new.photo)) for new in samples]):.0f} postings "
        f"and a preview of {np.mean([len(new.preview) for new in samples]) / 1000:.0f} KB."
    )
    with postgresql(database_url) as (url, server):
        print("PostgreSQL:", measure(real, url, server, photos, writers, GROUP), flush=True)
        print("PostgreSQL, lone adds:", measure(real, url, server, photos // 32, 1, 1, photos), flush=True)
        files = [replace(new, keep_metadata=True) for new in real]
        print("PostgreSQL, files:", measure(files, url, server, photos // 4, writers, GROUP, 2 * photos))
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/scenewise.db"
        print("SQLite:", measure(real, url, None, photos // 4, 1, GROUP), flush=True)
        print("SQLite, lone adds:", measure(real, url, None, photos // 32, 1, 1, photos))


def analysed(paths: list[Path]) -> list[NewPhoto]:
    from scenewise.library.analysis import make_preview  # The writers need none of these.
    from scenewise.settings import EngineSettings
    from scenewise_models.engine import Engine
    from scenewise_models.pictures.decoding import decode
    from scenewise_models.results import USUAL_CAPTION

    engine, real = Engine(EngineSettings()), []
    for picture in (decode(path.read_bytes()) for path in paths):
        (scene,) = engine.analyse([picture], USUAL_CAPTION)
        size = {"width": picture.width, "height": picture.height}
        stored = {"id": "", "content_hash": "", "caption_id": engine.caption_id, "metadata": {}}
        photo = Photo(**vars(Description.of(scene)), **size, **stored, text_state="done")
        real.append(NewPhoto(photo, scene.vector, make_preview(picture)))
    return real


def copies(real: list[NewPhoto], numbers: range) -> list[NewPhoto]:
    vectors = vectors_like(np.stack([new.vector for new in real]), len(numbers), np.random.default_rng(0))

    def copy(number: int, vector: np.ndarray) -> NewPhoto:
        new, digest = real[number % len(real)], hashlib.sha256(number.to_bytes(8)).hexdigest()
        taken = datetime(2010, 1, 1) + timedelta(seconds=int(digest[:7], 16))
        own = {"id": f"{taken.year}/IMG_{number}.jpg", "content_hash": digest, "taken": taken.isoformat()}
        photo = replace(new.photo, **own, metadata={"album": number // 200})
        photo = photo.with_file(FileRecord(f"/{photo.id}", "/", "1")) if new.keep_metadata else photo
        return replace(new, photo=photo, vector=vector)

    return list(map(copy, numbers, vectors))


@contextmanager
def postgresql(url: str | None) -> Iterator[tuple[str, psutil.Process | None]]:
    if url:
        yield url, None
        return
    with running_postgres(syncs=True) as server:
        yield server.new_database(), psutil.Process(server.process.pid)


def measure(
    real: list[NewPhoto],
    url: str,
    server: psutil.Process | None,
    count: int,
    writers: int,
    group: int,
    first: int = 0,
) -> str:
    context = multiprocessing.get_context("spawn")
    shares = [range(first + writer, first + count, writers) for writer in range(writers)]
    with context.Manager() as manager, ProcessPoolExecutor(writers, context) as pool:
        start = manager.Barrier(writers + 1)
        results = pool.map(partial(write, real, url, group, start), shares)
        start.wait(120)
        server_before = cpu_seconds(server)
        seconds, in_python = zip(*results, strict=True)
    line = f"{count / max(seconds):.0f} photos a second from {writers} process(es), in groups of {group}. "
    line += f"CPU for each: {1000 * sum(in_python) / count:.2f} ms in the writers"
    if server:
        line += f", {1000 * (cpu_seconds(server) - server_before) / count:.2f} ms in the server"
    return line


def write(real: list[NewPhoto], url: str, group: int, start: Barrier, numbers: range) -> tuple[float, float]:
    """Return the seconds that the writing took, on the clock and of the CPU."""
    additions = copies(real, numbers)
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder), url)) as database:
        store = Store(database)
        start.wait()
        began = time.monotonic(), time.process_time()
        for place in range(0, len(additions), group):
            store.put(COLLECTION, MODEL, additions[place : place + group])
        return time.monotonic() - began[0], time.process_time() - began[1]


def cpu_seconds(server: psutil.Process | None) -> float:
    """This covers the server's processes that are running, and those that have ended."""
    total = 0.0
    for process in [*server.children(), server] if server else []:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


if __name__ == "__main__":
    main()
