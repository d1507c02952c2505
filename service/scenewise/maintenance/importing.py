"""Add the collections in a file that `scenewise export` wrote. This is also the restore."""

import argparse
import sys
from contextlib import closing

from tqdm import tqdm

from scenewise.errors import InvalidRequest
from scenewise.server import open_database
from scenewise.settings import Settings
from scenewise.storage.archive import check_archive, read_archive
from scenewise.storage.store import Store


def run(flags: argparse.Namespace, settings: Settings) -> None:
    if not flags.file.is_file():
        raise InvalidRequest(f"{flags.file} is not a file. Name one that `scenewise export` wrote.")

    added = 0
    with closing(open_database(settings, exclusive=False)) as database:
        store = Store(database)
        total = check_archive(flags.file, store)
        with tqdm(total=total, unit="photo", disable=None, leave=False) as progress:
            for heading, photos in read_archive(flags.file):
                added += len(store.put(heading.name, heading.search_id, photos, overwrite=flags.replace))
                progress.update(len(photos))
    print(f"Photos imported: {added:,}. Already there: {total - added:,}.", file=sys.stderr)
