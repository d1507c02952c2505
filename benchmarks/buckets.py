"""Count the bytes and requests that a photo costs when its preview is in a bucket. This starts SeaweedFS."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
import numpy as np

from benchmarks.backing import NewBucket, running_seaweedfs
from benchmarks.synthetic import COLLECTION, record
from scenewise.domain.photos import NewPhoto
from scenewise.library.analysis import make_preview
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.pictures.decoding import decode


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option(
    "--photos", "count", default=1000, show_default=True, help="how many of FOLDER's pictures to use"
)
def main(folder: Path, count: int) -> None:
    previews = [make_preview(decode(path.read_bytes())) for path in sorted(folder.iterdir())[:count]]
    print(f"A preview: {np.mean(list(map(len, previews))):,.0f} bytes, over {len(previews):,} photos")
    vectors = np.random.default_rng(0).standard_normal((len(previews), 768), np.float32)
    photos = [
        NewPhoto(record(number), vector / np.linalg.norm(vector), preview)
        for number, (vector, preview) in enumerate(zip(vectors, previews, strict=True))
    ]
    with running_seaweedfs() as server:
        os.environ.update(server.environment)
        bucket = NewBucket(server)
        for url in (None, bucket.url):
            with tempfile.TemporaryDirectory() as data:
                print("In a bucket" if url else "In the database")
                measure(Path(data), url, photos)


def measure(data: Path, url: str | None, photos: list[NewPhoto]) -> None:
    calls: Counter[str] = Counter()

    @contextmanager
    def counted(step: str) -> Iterator[None]:
        calls.clear()
        start = time.process_time()
        yield
        spent = 1000 * (time.process_time() - start) / len(photos)
        print(f"  {step}: {spent:.2f} ms of CPU a photo; requests in all: {dict(calls)}")

    with closing(Database(data, preview_url=url)) as database:
        store = Store(database)
        if url:
            events = database.objects._bucket._connected().meta.events
            events.register("before-call.s3", lambda model, **_: calls.update([model.name]))
        with counted("adding"):
            for start in range(0, len(photos), 50):
                store.put(COLLECTION, "model", photos[start : start + 50])
        database.return_space()
        print(f"  SQLite: {(data / 'scenewise.db').stat().st_size / len(photos):,.0f} bytes a photo")
        with counted("reading previews"):
            for new in photos:
                store.preview(COLLECTION, new.photo.id)
        if url:
            with counted("listing, as a scan does"):
                list(database.objects._bucket.objects(""))
        with counted("deleting the collection"):
            store.delete_collection(COLLECTION)
            database.close()


if __name__ == "__main__":
    main()
