"""A FolderIndexer keeps a collection in step with a folder. Each run resumes from what is stored."""

import asyncio
import hashlib
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scenewise.domain.checks import check_id
from scenewise.domain.photos import Addition, Edit, Photo
from scenewise.errors import InvalidRequest, NotFound, ServiceError
from scenewise.library.folder.files import File, has_vanished, photo_id, read_file, scan
from scenewise.library.interface import Library, pages, retrying

logger = logging.getLogger(__name__)

_MIN_AT_ONCE = 8
_MIN_PAUSE, _PAUSE_PER_SCAN = 3.0, 100
"""The folder is polled, which also works on network drives. The pauses hold that to a hundredth of a core."""


class _StoredFile(NamedTuple):
    path: Path
    stamp: str | None
    content_hash: str


class FolderIndexer:
    def __init__(self, library: Library, folder: Path, collection: str, max_mb: int) -> None:
        self._library, self._folder, self.collection, self._max_mb = library, folder, collection, max_mb
        self.files: dict[str, File] = {}
        self.pending = 0
        self.counts: Counter[str] = Counter()
        self.unreadable: dict[Path, str] = {}
        self._refused: set[File] = set()
        self._stored: dict[str, _StoredFile] = {}
        self._ids_by_hash: dict[str, list[str]] = defaultdict(list)

    async def load_stored(self) -> None:
        with suppress(NotFound):
            async for page in pages(self._library, self.collection):
                for photo in page.images:
                    self._remember(photo)

    async def changes(self) -> list[File]:
        self.files = await asyncio.to_thread(scan, self._folder, self.unreadable.__setitem__)
        changed = [
            file
            for key, file in self.files.items()
            if file not in self._refused
            and (key not in self._stored or self._stored[key].stamp != file.stamp)
        ]
        self.pending = len(changed)
        return changed

    async def index(self, files: list[File], progress: Callable[[], object] = lambda: None) -> None:
        async def work(queue: Iterator[File]) -> None:
            for file in queue:
                try:
                    self.counts[await self._index(file)] += 1
                except (OSError, InvalidRequest) as error:
                    self.unreadable[file.path] = getattr(error, "strerror", None) or str(error)
                    self._refused.add(file)
                self.pending -= 1
                progress()

        if not files:
            return
        queue, at_once = iter(files), await retrying(self._library.pictures_at_once)
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(max(_MIN_AT_ONCE, at_once)):
                    workers.create_task(work(queue))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def vanished(self) -> list[str]:
        return [
            key
            for key, stored in self._stored.items()
            if key not in self.files
            and stored.path.is_relative_to(self._folder)
            and has_vanished(stored.path)
        ]

    async def remove(self, key: str) -> None:
        with suppress(NotFound):
            await retrying(self._library.delete, self.collection, key)

    async def watch(self) -> None:
        """Index every file that appears or changes, until this task is cancelled."""
        loaded, reported = False, set[Path]()
        while True:
            start = time.monotonic()
            try:
                if not loaded:
                    await self.load_stored()
                    loaded, start = True, time.monotonic()
                files, pause = await self.changes(), _PAUSE_PER_SCAN * (time.monotonic() - start)
                await self.index(files)
                if files:
                    logger.info("Looked at %d new or changed files in %s", len(files), self._folder)
            except ServiceError as error:
                logger.error("Indexing stopped, and is tried again in a minute: %s", error)
                pause = 60
            for path in self.unreadable.keys() - reported:
                logger.warning("Cannot index %s: %s", path, self.unreadable[path])
                reported.add(path)
            await asyncio.sleep(max(pause, _MIN_PAUSE))

    async def _index(self, file: File) -> str:
        try:
            key = check_id(photo_id(file.path))
        except InvalidRequest as error:
            raise InvalidRequest(f"{error} A file's id is its path: rename it.") from error
        if not await asyncio.to_thread(file.path.is_file):  # Reading a named pipe would never end.
            raise InvalidRequest("It is not a regular file.")
        data = await asyncio.to_thread(read_file, file.path, self._max_mb)
        outcome = "updated" if key in self._stored else await self._follow_move(key, data)
        metadata = {}
        with suppress(NotFound):  # Stored metadata is kept, even if another process added the photo.
            metadata = (await retrying(self._library.get, self.collection, key)).metadata
        addition = Addition(data, key, metadata | {"path": str(file.path), "file_stamp": file.stamp})
        self._remember(await retrying(self._library.add, self.collection, addition))
        return outcome

    async def _follow_move(self, key: str, data: bytes) -> str:
        """Rename the photo of a vanished file with the same content, so that its edited caption is kept."""
        content_hash = (await asyncio.to_thread(hashlib.sha256, data)).hexdigest()
        for old in self._ids_by_hash.get(content_hash, []):
            stored = self._stored.get(old)
            if stored and stored.content_hash == content_hash and has_vanished(stored.path):
                del self._stored[old]
                with suppress(NotFound):
                    await retrying(self._library.edit, self.collection, old, Edit(id=key))
                    return "moved"
        return "added"

    def _remember(self, photo: Photo) -> None:
        path = photo.metadata.get("path")
        if isinstance(path, str) and photo_id(Path(path)) == photo.id:
            self._stored[photo.id] = _StoredFile(
                Path(path), photo.metadata.get("file_stamp"), photo.content_hash
            )
            self._ids_by_hash[photo.content_hash].append(photo.id)
