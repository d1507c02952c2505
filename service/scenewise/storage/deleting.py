"""Several photos are deleted in short transactions, between which other writes go on."""

from dataclasses import replace
from functools import partial

from scenewise.domain.deletions import Deleted, Deletion
from scenewise.domain.photos import Photo
from scenewise.storage.keeping import Keeper
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.erasing import LARGEST_STEP, Pacer
from scenewise.storage.sql.photo_rows import PhotoRows, open_photos, write_photos
from scenewise.storage.sql.selecting import choose_keys, read_photos


def delete_photos(database: Database, collection: str, deletion: Deletion) -> Deleted:
    """The filter runs only in reading transactions, so that a slow one holds up no writer."""
    with open_photos(database, collection) as rows:
        keys, counts = choose_keys(rows, deletion.chosen)
        deletion.check(counts, count_photos(rows))
    pacer, deleted = Pacer(database), 0
    while keys and not deletion.dry_run:
        keys, newest = keys[:-LARGEST_STEP], keys[-LARGEST_STEP:]
        with open_photos(database, collection) as rows:
            due = sorted(read_photos(rows, newest, deletion.chosen).items())
        while due:
            changed = pacer.run(partial(_delete_last, database, collection, due))
            deleted += min(pacer.last_size, len(due)) - len(changed)
            keys += changed  # These are put to the filter again.
            del due[-pacer.last_size :]
    return replace(counts, deleted=deleted)


def _delete_last(database: Database, collection: str, due: list[tuple[int, Photo]], count: int) -> list[int]:
    """Delete the last photos of the list, but for those that have changed, whose keys are returned."""
    seen = dict(due[-count:])

    def delete(rows: PhotoRows) -> list[int]:
        keeper, stored, changed = Keeper(rows), read_photos(rows, list(seen)), []
        for key, photo in seen.items():
            if key in stored and stored[key].version() == photo.version():
                keeper.erase(photo)
            else:
                changed.append(key)
        return changed

    return write_photos(database, collection, delete, alone=True)
