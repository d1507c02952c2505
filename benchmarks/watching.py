"""Time how soon a served folder's changes show, when it holds many files that are indexed already.

The files are one pixel each, and their photos are written straight into the data folder.
"""

import hashlib
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.servers import Refused, Scenewise
from benchmarks.synthetic import CHUNK, record, vectors_like
from scenewise.domain.files import FileRecord, file_id
from scenewise.domain.photos import NewPhoto
from scenewise.library.folder.files import DETAILS_VERSION
from scenewise.library.sources import stamp_of
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store

PHOTOS = sorted((Path(__file__).parents[1] / "tests/photos").glob("*.jpg"))
IDLE_SECONDS = 120


@click.command(help=__doc__)
@click.option("--files", default=100_000, show_default=True)
@click.option("--per-folder", default=100, show_default=True)
def main(files: int, per_folder: int) -> None:
    with tempfile.TemporaryDirectory() as work:
        data, root = Path(work, "data"), Path(work, "Pictures").resolve()
        with Scenewise(data) as server:
            status = server.request("GET", "/v1/status")
        write_folder(data, root, files, per_folder, status)
        with Scenewise(data, root) as server:
            print("| Step | Seconds | The server's CPU seconds |\n|---|---|---|")
            measure(server, root)


def write_folder(data: Path, root: Path, count: int, per_folder: int, status: dict) -> None:
    random = np.random.default_rng(0)
    seeds = random.standard_normal((100, status["dimensions"]), np.float32)
    with closing(Database(data)) as database:
        for start in range(0, count, CHUNK):
            photos = []
            for number, vector in enumerate(vectors_like(seeds, min(CHUNK, count - start), random), start):
                path = root / f"album {number // per_folder}" / f"IMG_{number}.ppm"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content := b"P6 1 1 255 " + number.to_bytes(3))
                photo = replace(
                    record(number), id=file_id(str(path)), content_hash=hashlib.sha256(content).hexdigest()
                )
                file = FileRecord(str(path), str(root), stamp_of(path.stat()), details_stamp=DETAILS_VERSION)
                photos.append(NewPhoto(photo.with_file(file), vector, b""))
            Store(database).put("photos", status["search_id"], photos)


def measure(server: Scenewise, root: Path) -> None:
    def has(path: Path) -> bool:
        try:
            return bool(server.send("GET", f"/v1/collections/photos/images/{file_id(str(path))}"))
        except Refused:
            return False

    def timed(name: str, is_done: Callable[[], bool]) -> None:
        start, used = time.monotonic(), sum(server.process.cpu_times()[:2])
        while not is_done():
            time.sleep(0.1)
        used = sum(server.process.cpu_times()[:2]) - used
        print(f"| {name} | {time.monotonic() - start:.1f} | {used:.1f} |", flush=True)

    def add(name: str, path: Path, photo: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(photo.read_bytes())
        timed(name, lambda: has(path))

    timed("From ready until up to date", lambda: server.request("GET", "/v1/status")["folder"]["up_to_date"])
    new = root / "album 0/new.jpg"
    add("A new photo, straight after that", new, PHOTOS[0])
    add("Another, straight after that", root / "album 0/next.jpg", PHOTOS[1])
    add("A new photo in a new folder", root / "trip/1.jpg", PHOTOS[2])
    add("Another in that folder", root / "trip/2.jpg", PHOTOS[3])
    new.unlink()
    timed("A deleted file", lambda: not has(new))
    (root / "trip").rename(root / "holiday")
    timed("A renamed folder of two photos", lambda: has(root / "holiday/2.jpg"))
    time.sleep(IDLE_SECONDS / 2)
    end = time.monotonic() + IDLE_SECONDS
    timed("At rest", lambda: time.monotonic() > end)
    add("A new photo after the rest", root / "album 0/last.jpg", PHOTOS[4])
    print(f"Memory: {server.process.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
