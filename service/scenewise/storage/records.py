"""The store's records of files, of files that are kept out, and of words that are set aside."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from scenewise.domain.files import FileChanges, FilePage, FileRecord, Move, StoredFile
from scenewise.domain.photos import Photo
from scenewise.domain.words import SetAside, SetAsidePage
from scenewise.errors import NotFound
from scenewise.storage.keeping import Keeper
from scenewise.storage.likeness import tone_of
from scenewise.storage.sql import file_rows
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import PhotoRows, open_photos, write_photos
from scenewise.storage.sql.set_aside_rows import SetAsideRows

Record = tuple[SetAside, bytes] | StoredFile
"""A record is set-aside words with their preview, or an excluded file."""


class RecordStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def files(self, collection: str, limit: int, cursor: str | None, *, excluded: bool) -> FilePage:
        with open_photos(self._database, collection) as rows:
            return file_rows.read_files(rows, limit, cursor or "", excluded=excluded)

    def files_version(self, collection: str) -> tuple[int, ...]:
        with suppress(NotFound), open_photos(self._database, collection) as rows:
            return file_rows.files_version(rows)
        return ()

    def change_files(self, collection: str, changes: FileChanges) -> list[StoredFile]:
        """Return what is stored afterwards under the ids that the changes name."""

        def change(rows: PhotoRows) -> list[StoredFile]:
            keeper = Keeper(rows)
            _move(rows, keeper, changes.moves)
            present = rows.existing([*changes.missing, *changes.removed])
            # Each photo is read only in its turn, because it may just have been given the words of a copy.
            for key in dict.fromkeys(changes.missing):
                if key in present and (photo := rows.get(key)).file:
                    keeper.mark_missing(photo)
            for key in sorted(present.intersection(changes.removed)):
                keeper.remove(rows.get(key))
            keeper.hand_on()
            return file_rows.files_under(rows, changes.ids())

        return write_photos(self._database, collection, change, alone=True)

    def admit(self, collection: str, photo_id: str) -> StoredFile:
        with open_photos(self._database, collection, writing=True) as rows:
            if not (found := file_rows.exclusions_under(rows, [photo_id])):
                raise NotFound(
                    f"The collection '{collection}' keeps out no file with the id '{photo_id}'.", "id"
                )
            file_rows.lift_exclusions(rows, [photo_id])
        return found[0]

    def set_aside(self, collection: str, limit: int, before: int | None) -> SetAsidePage:
        with open_photos(self._database, collection) as rows:
            return SetAsideRows(rows).page(limit, before)

    def set_aside_preview(self, collection: str, number: int) -> bytes:
        with open_photos(self._database, collection) as rows:
            aside = SetAsideRows(rows)
            return aside.preview(aside.get(number))

    def restore(self, collection: str, number: int, photo_id: str | None) -> Photo:
        def restore(rows: PhotoRows) -> Photo:
            entry = SetAsideRows(rows).get(number)
            return Keeper(rows).restore(entry, rows.get(photo_id or entry.id))

        return write_photos(self._database, collection, restore, alone=True)

    def erase(self, collection: str, number: int) -> SetAside:
        def erase() -> SetAside:
            with open_photos(self._database, collection, writing=True) as rows:
                aside = SetAsideRows(rows)
                aside.delete(entry := aside.get(number))
            return entry

        return self._database.deleting(erase)

    def put_back(self, collection: str, entries: Sequence[Record]) -> None:
        """Store what an export holds beside its photos. A file that has a photo now is not kept out again."""
        with open_photos(self._database, collection, writing=True) as rows:
            for entry in entries:
                if not isinstance(entry, StoredFile):
                    SetAsideRows(rows).add(*entry, tone_of(entry[1]))
                elif not rows.existing([entry.id]):
                    file_rows.exclude(rows, entry)


def _move(rows: PhotoRows, keeper: Keeper, moves: Sequence[Move]) -> None:
    ids = {key for move in moves for key in (move.source, move.id)}
    photos = rows.get_listed(list(ids))
    excluded = {stored.id: stored for stored in file_rows.exclusions_under(rows, ids)}
    held: dict[str, Photo | StoredFile] = {**excluded, **photos}
    due = [
        move for move in moves if move.source in held and held[move.source].content_hash == move.content_hash
    ]
    sources, targets = {move.source for move in due}, {move.id for move in due}
    for key in sorted((targets - sources) & photos.keys()):
        keeper.remove(photos[key])
    file_rows.lift_exclusions(rows, sources | targets)

    # An id that another photo is to take is vacated first. No user's id begins with a slash.
    blocking = {move.source for move in due if move.source != move.id} & targets & photos.keys()
    places = {key: f"/{number}" for number, key in enumerate(blocking)}
    for key, place in places.items():
        rows.rename(key, place)
    for move in due:
        before = held[move.source]
        record = _moved_record(move, before.file)
        if isinstance(before, StoredFile):
            file_rows.exclude(rows, StoredFile(move.id, move.content_hash, record))
            continue
        place = places.get(move.source, move.source)
        if record.tone is None:
            record = replace(record, tone=tone_of(rows.preview(place)))
        details = move.details.details() if move.details else {}
        rows.update(place, replace(before.with_file(record), id=move.id, **details))


def _moved_record(move: Move, before: FileRecord | None) -> FileRecord:
    moved_from = move.source if move.source != move.id else before.moved_from if before else None
    return replace(move.file, tone=before.tone if before else None, moved_from=moved_from)
