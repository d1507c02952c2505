"""The work of `export`, `import` and `reindex`, which open the database even while a server is using it."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tqdm import tqdm

from scenewise.errors import DatabaseDamaged, InvalidRequest
from scenewise.library.reindexing import reindex
from scenewise.settings import ClientSettings, DatabaseSettings
from scenewise.storage.archive import check_archive, read_archive, write_archive
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store


def export_collections(
    settings: DatabaseSettings, file: str, collections: Sequence[str], replace: bool
) -> None:
    if file != "-" and os.path.lexists(file) and not (replace and Path(file).is_file()):
        raise InvalidRequest(f"{file} exists. Choose another name, or replace a file with --replace.")
    with closing(Database.of(settings, rescuing=True)) as database, _open_target(file) as target:
        try:
            count, losses = write_archive(database, collections, target.file)
        except DatabaseDamaged as error:
            raise DatabaseDamaged("The damage hides which collections there are. Import a backup.") from error
        if losses and file != "-" and os.path.lexists(file):  # The older backup may hold what is now lost.
            target.name = f"{file}.rescued"
    print(f"Photos exported: {count:,}", file=sys.stderr)
    if losses:
        raise DatabaseDamaged(
            f"The database is damaged, and the parts named above are lost. All the rest is in {target.name}. "
            "Import that into a new --data-dir."
        )


def import_collections(settings: DatabaseSettings, file: Path, replace: bool) -> None:
    if not file.is_file():
        raise InvalidRequest(f"{file} is not a file. Name one that `scenewise export` wrote.")
    with closing(Database.of(settings)) as database:
        store, added = Store(database), 0
        total = check_archive(file, store)
        with tqdm(total=total, unit="photo", disable=None, leave=False) as progress:
            for header, photos, records in read_archive(file):
                added += len(store.put(header.name, header.search_id, photos, overwrite=replace))
                if records:
                    store.records.put_back(header.name, records)
                progress.update(len(photos))
    print(f"Photos imported: {added:,}. Already there: {total - added:,}.", file=sys.stderr)


def reindex_collections(settings: ClientSettings, collections: Sequence[str]) -> None:
    with closing(Database.of(settings)) as database:
        for name, count in reindex(database, collections, settings):
            print(f"{name} is up to date. Photos redone: {count:,}", file=sys.stderr)


@dataclass
class _Target:
    file: IO[bytes]
    name: str


@contextmanager
def _open_target(name: str) -> Iterator[_Target]:
    """A file gets its name only when it is complete and on disk."""
    try:
        if name == "-":
            yield _Target(sys.stdout.buffer, "the output")
            sys.stdout.buffer.flush()
            return
        with tempfile.TemporaryDirectory(prefix=".scenewise-", dir=Path(name).parent) as folder:
            partial = Path(folder) / "export"
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                yield (target := _Target(file, name))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target.name)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {name}: {error.strerror}.") from error
