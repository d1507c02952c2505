"""The work of `export`, `import`, `reindex` and `move-previews`, which may run beside a server."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tqdm import tqdm

from scenewise.cli.connection import open_store
from scenewise.cli.progress import follow
from scenewise.errors import DatabaseDamaged, InvalidRequest
from scenewise.library.local import LocalLibrary
from scenewise.settings import ClientSettings, DatabaseSettings
from scenewise.storage.archive import Header, check_archive, read_archive, write_archive
from scenewise.storage.previews import Previews
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models import model_ids
from scenewise_models.engine import SHIPPED_WEIGHTS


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
    with ExitStack() as resources:
        store, added = open_store(settings, resources), 0
        search_id_of = _search_ids(store)
        total = check_archive(file, store, search_id_of)
        with tqdm(total=total, unit="photo", disable=None, leave=False) as progress:
            for header, photos, records in read_archive(file):
                added += len(store.put(header.name, search_id_of(header), photos, overwrite=replace))
                if records:
                    store.records.put_back(header.name, records)
                progress.update(len(photos))
    print(f"Photos imported: {added:,}. Already there: {total - added:,}.", file=sys.stderr)


def _search_ids(store: Store) -> Callable[[Header], str]:
    """An upgrade moves a collection to the shipped model unasked, and an older backup must still fit it."""
    shipped = {model_ids.search_id(SHIPPED_WEIGHTS), *model_ids.earlier_search_ids()}
    stored = {one.name: one.search_id for one in store.collections() if one.search_id in shipped}
    return lambda header: (
        stored.get(header.name, header.search_id) if header.search_id in shipped else header.search_id
    )


def move_previews(settings: DatabaseSettings) -> None:
    moved = 0
    with closing(Database.of(settings)) as database, tqdm(unit="file", disable=None, leave=False) as progress:
        for count in Previews(database).move_to_bucket():
            moved += count
            progress.update(count)
    print(f"Previews and copies of uploads moved: {moved:,}", file=sys.stderr)


def reindex_collections(settings: ClientSettings, collections: Sequence[str]) -> None:
    with ExitStack() as resources:
        store = open_store(settings, resources)
        with store.database.reading() as connection:
            names = [collection.name for collection in collection_rows.choose(connection, collections)]
        asyncio.run(_reindex(LocalLibrary(settings, store), names))


async def _reindex(library: LocalLibrary, names: Sequence[str]) -> None:
    for name in names:
        for progress in await follow(library.reindex(name)):
            if progress.failed:
                raise InvalidRequest(
                    f"The photos named above hold up '{name}'. Delete them, then run this again."
                )
            print(f"{name} is up to date. Photos redone: {progress.done:,}", file=sys.stderr)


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
