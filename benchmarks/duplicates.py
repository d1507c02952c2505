"""Measure which copies `scenewise duplicates` finds, what it mistakes for a copy, and how long it takes.

The first pictures of each of the FOLDERS get copies and lookalikes, none with a date. The rest stand by.
"""

import asyncio
import io
import resource
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image

from benchmarks.lookalikes import COPIES, OTHER_SCREENS, OTHER_SHOTS, chat, saved
from benchmarks.synthetic import record, vectors_like
from scenewise.domain.duplicates import Group
from scenewise.domain.photos import Addition, NewPhoto
from scenewise.library.folder.files import MEDIA_TYPES
from scenewise.library.local import LocalLibrary
from scenewise.settings import PipelineSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import comparisons
from scenewise.storage.store import Store

COLLECTION, _CHATS, _CHUNK = "photos", 10, 1000


@click.command(help=__doc__)
@click.argument("folders", type=Path, nargs=-1, required=True)
@click.option("--data-dir", type=Path, required=True, help="where the pictures are indexed, once")
@click.option("--originals", default=50, show_default=True, help="how many of each folder get copies")
@click.option("--size", default=0, help="also time a collection of this many blends of the pictures")
def main(folders: tuple[Path, ...], data_dir: Path, originals: int, size: int) -> None:
    with closing(Database(data_dir)) as database:
        store = Store(database)
        if not store.collections():
            asyncio.run(add_all(LocalLibrary(PipelineSettings(), store), pictures(folders, originals)))
        report(find_all(store), [photo.id for photo in store.page(COLLECTION, "id", 10**6).images])
        if size:
            with TemporaryDirectory() as work, closing(Database(Path(work))) as large:
                write_blends(store, Store(large), size)
                find_all(Store(large))
            print(f"The process peaked at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000} MB.")


def pictures(folders: tuple[Path, ...], originals: int) -> Iterator[Addition]:
    """An id is the source's name and what was done to it."""
    random = np.random.default_rng(0)

    def family(name: str, image: Image.Image, original: bytes, others: dict[str, bytes]) -> list[Addition]:
        files = {"original": original, **others} | {
            kind: make(image, random) for kind, make in COPIES.items()
        }
        return [Addition(files[kind], f"{name}/{kind}") for kind in random.permutation(list(files))]

    for number, folder in enumerate(folders):
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in MEDIA_TYPES)
        for path in paths[:originals]:
            image = Image.open(path).convert("RGB")
            others = {kind: make(image, random) for kind, make in OTHER_SHOTS.items()}
            yield from family(f"{number} {path.name}", image, path.read_bytes(), others)
        for path in paths[originals:]:
            yield Addition(path.read_bytes(), f"{number} {path.name}/alone")
    for seed in random.integers(2**31, size=_CHATS).tolist():
        others = {kind: saved(chat(seed, **change), kind="PNG") for kind, change in OTHER_SCREENS.items()}
        yield from family(f"chat {seed}", chat(seed), saved(chat(seed), kind="PNG"), others)


async def add_all(library: LocalLibrary, additions: Iterator[Addition]) -> None:
    for addition in additions:
        await library.add(COLLECTION, addition)


def write_blends(real: Store, store: Store, size: int) -> None:
    """Each preview is a blend of two real ones. No two photos have one size, so any may be a crop."""
    random, search_id = np.random.default_rng(0), real.collection(COLLECTION).search_id
    ids = [photo.id for photo in real.page(COLLECTION, "id", 10**6).images]
    ids = [one for one in ids if one.endswith(("/original", "/alone"))]
    images = [Image.open(io.BytesIO(real.preview(COLLECTION, one))).resize((448, 336)) for one in ids]
    vectors = np.stack([real.vector(COLLECTION, search_id, one) for one in ids])
    for start in range(0, size, _CHUNK):
        photos = []
        for number, vector in enumerate(vectors_like(vectors, min(_CHUNK, size - start), random), start):
            first, second = random.integers(len(images), size=2)
            preview = saved(Image.blend(images[first], images[second], random.uniform(0.2, 0.8)), 85)
            photo = replace(record(number), width=4 * (number + 200), height=3 * (number + 200))
            photos.append(NewPhoto(photo, vector, preview))
        store.put(COLLECTION, search_id, photos)


def find_all(store: Store) -> list[Group]:
    """Compare every photo afresh, and print what that took."""
    with store.database.writing() as connection:
        connection.execute(comparisons.delete())
    count = store.collection(COLLECTION).count
    for run in ("first", "second"):
        start = time.process_time()
        while (found := store.duplicates.find(COLLECTION, 1, 0)).pending:
            pass
        print(f"The {run} run over {count:,} photos took {time.process_time() - start:.1f} CPU seconds.")
    return store.duplicates.find(COLLECTION, found.count, 0).groups


def report(groups: list[Group], ids: list[str]) -> None:
    """A picture is its source's if it is a copy, and else one of its own."""

    def picture(photo_id: str) -> str:
        source, kind = photo_id.split("/")
        return source if kind in ("original", *COPIES) else photo_id

    listed = [(group.photos[0].id, photo) for group in groups for photo in group.photos[1:]]
    for match in ("copy", "cropped"):
        pairs = [(first, photo.id) for first, photo in listed if photo.match == match]
        wrong = [f"{other} under {first}" for first, other in pairs if picture(first) != picture(other)]
        print(
            f"Of {len(pairs)} listed as '{match}', {len(wrong)} are under another picture.",
            *wrong,
            sep="\n  ",
        )
    number = {photo.id: n for n, group in enumerate(groups) for photo in group.photos}
    made, found = Counter[str](), Counter[str]()
    for source, kind in (photo_id.split("/") for photo_id in ids):
        made[kind] += 1
        found[kind] += number.get(f"{source}/{kind}", -1) == number.get(f"{source}/original")
    print("| Picture | In its original's group | Of |\n|---|---|---|")
    for kind in (*COPIES, *OTHER_SHOTS, *OTHER_SCREENS):
        print(f"| {kind} | {found[kind]} | {made[kind]} |")


if __name__ == "__main__":
    main()
