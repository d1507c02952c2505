"""Write collections to a JSON Lines file, as they are at one moment. This is also the backup."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from scenewise.errors import InvalidRequest
from scenewise.server import open_database
from scenewise.settings import Settings
from scenewise.storage.archive import write_archive


def run(flags: argparse.Namespace, settings: Settings) -> None:
    if (
        flags.file != "-"
        and os.path.lexists(flags.file)
        and not (flags.replace and Path(flags.file).is_file())
    ):
        raise InvalidRequest(f"{flags.file} exists. Choose another name, or replace a file with --replace.")

    with (
        closing(open_database(settings, exclusive=False)) as database,
        _destination(flags.file) as file,
    ):
        count = write_archive(database, flags.collections, file)
    print(f"Photos exported: {count:,}", file=sys.stderr)


@contextmanager
def _destination(name: str) -> Iterator[IO[bytes]]:
    """A file gets its name only when it is whole and on disk."""
    try:
        if name == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        with tempfile.TemporaryDirectory(prefix=".scenewise-", dir=Path(name).parent) as folder:
            partial = Path(folder) / "export"
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(name)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {name}: {error.strerror}.") from error
