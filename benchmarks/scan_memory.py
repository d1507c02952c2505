"""Measure the memory and CPU time that a scan needs for each file, apart from reading and storing it.

The files are empty, and stand-ins take the place of the database and the workers.
"""

import asyncio
import hashlib
import resource
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import click

from scenewise.domain.files import FilePage
from scenewise.library.folder.jobs import Job, Report
from scenewise.library.folder.sync import FolderSync
from scenewise.library.folder.tree import Tree


async def no_files(*_: object) -> FilePage:
    return FilePage([], None)


async def runner(jobs: Iterator[Job], report: Report) -> None:
    """A record that comes from a worker or a database shares no text with the tree's, so each is copied."""
    for job in list(jobs):
        texts = {name: getattr(job.record, name).encode().decode() for name in ("path", "root", "stamp")}
        record, content_hash = replace(job.record, **texts), hashlib.sha256(job.id.encode()).hexdigest()
        await report(job, SimpleNamespace(content_hash=content_hash, file=record, unchanged=False))


async def scan(root: str) -> None:
    library = SimpleNamespace(files=no_files, exclusions=no_files)
    await (sync := FolderSync(library, Tree(root), "photos", 100, runner)).load()
    await sync.apply(await sync.plan(), ())
    await sync.plan()  # This is what a rescan holds.


@click.command(help=__doc__)
@click.option("--files", default=200_000, show_default=True)
def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as root:
        for number in range(files):
            path = Path(root, f"archive/2024/camera-uploads/album-{number // 500:06}/IMG_{number:08}.jpg")
            if number % 500 == 0:
                path.parent.mkdir(parents=True)
            path.touch()
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        asyncio.run(scan(root))
        seconds = time.process_time() - start
        kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(f"A path has {len(str(path))} characters.")
    print(
        f"Each file takes {1024 * kilobytes / files:,.0f} bytes, and {1e6 * seconds / files:.0f} µs of CPU."
    )


if __name__ == "__main__":
    main()
