"""The queue of photos whose text is still to be read."""

from dataclasses import replace

import sqlalchemy as sa

from scenewise.domain.photos import Photo, TextState
from scenewise.domain.work import Task
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.schema import photos, unread_files
from scenewise.storage.sql.work_queue import WorkQueue
from scenewise_models.results import Reading

_UNREAD = ("queued", "unchecked")


class TextQueue(WorkQueue[tuple[Reading, TextState]]):
    def __init__(
        self, database: Database, collection: str, captions: CaptionModel, folder: str | None
    ) -> None:
        """`folder` begins the ids of the photos whose originals this process can open.

        It is part of the version, so that a replica without the folder keeps no photo from one that has it.
        """
        super().__init__(database, collection, "text" if folder is None else f"text {folder}")
        self._captions, self._folder, self._last_saved = captions, folder, 0

    def pending(self, rows: PhotoRows) -> sa.ColumnElement[bool]:
        """A photo that was read from its preview gets one more try at its original in each process."""
        is_unread = photos.c.text_state.in_(_UNREAD)
        if self._folder is None:
            return is_unread
        is_there = photos.c.id.startswith(self._folder, autoescape=True) & ~photos.c.missing
        is_due = is_unread | (is_there & (photos.c.key > self._last_saved))
        return photos.c.text_state.in_([*_UNREAD, "preview"]) & is_due

    def claim(self, limit: int) -> list[Task]:
        """The copy that was kept of an upload takes the place of its preview."""
        tasks = super().claim(limit)
        with self.open() as rows:
            return [replace(task, preview=rows.unread_file(task.photo.id) or task.preview) for task in tasks]

    def save(self, rows: PhotoRows, key: int, photo: Photo, result: tuple[Reading, TextState]) -> None:
        read = photo.with_reading(*result)
        rows.update(photo.id, read.quoting() if self._captions.is_to_quote(photo) else read)
        rows.execute(unread_files.delete().filter_by(key=key))
        if read.text_state == "preview":
            self._last_saved = max(self._last_saved, key)
