"""The work of `rebuild-search`."""

import sys
from collections.abc import Sequence
from contextlib import closing

from scenewise.cli.progress import progress_bar
from scenewise.settings import DatabaseSettings
from scenewise.storage.search.choosing import open_milvus
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.database import Database


def rebuild_search(settings: DatabaseSettings, url: str, names: Sequence[str], drop: bool) -> None:
    with closing(Database.of(settings)) as database, closing(open_milvus(database, url)) as index:
        with database.reading() as connection:
            chosen = collection_rows.choose(connection, names)
            counts = [collection_rows.with_count(connection, one).count for one in chosen]
        for collection, count in zip(chosen, counts, strict=True):
            if drop:
                index.copier.abandon(collection)
                print(f"{collection.name} is no longer copied to Milvus.", file=sys.stderr)
                continue
            with progress_bar(count, collection.name) as progress:
                for done in index.copier.rebuild(collection):
                    progress.update(min(done, count - progress.n))
                progress.update(count - progress.n)
            print(f"{collection.name} is in Milvus. Photos: {count:,}", file=sys.stderr)
