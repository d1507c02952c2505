"""Keeps a collection in step with a folder. All that it knows is in the collection, so any run resumes."""

import asyncio
import hashlib
import json
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scenewise.checks import check_id
from scenewise.errors import InvalidRequest, NotFound, ServiceError
from scenewise.folder.client import Client
from scenewise.folder.files import File, has_vanished, photo_id, scan
from scenewise.settings import MEGABYTE, Settings

logger = logging.getLogger(__name__)

_LEAST_AT_ONCE = 8
_LEAST_PAUSE, _PAUSE_PER_SCAN = 3.0, 100
"""Watching is by polling, which also works on network drives, and takes a hundredth of a core."""


class Stored(NamedTuple):
    path: Path
    stamp: str | None
    content_hash: str


class Indexer:
    def __init__(self, client: Client, folder: Path, collection: str, settings: Settings) -> None:
        self.collection, self._client, self._folder = collection, client, folder
        self._largest = settings.max_body_mb * MEGABYTE
        self.files: dict[str, File] = {}
        self.pending = 0
        self.counts: Counter[str] = Counter()
        self.unreadable: dict[Path, str] = {}
        self._refused: set[File] = set()
        self._stored: dict[str, Stored] = {}
        self._ids_by_hash: dict[str, list[str]] = defaultdict(list)

    async def recall(self) -> None:
        asked: dict[str, Any] = {"limit": 1000, "order": "id"}
        with suppress(NotFound):
            while asked.get("cursor", True):
                page = await self._call("GET", params=asked)
                for photo in page["images"]:
                    self._remember(photo)
                asked["cursor"] = page["next_cursor"]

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
        queue, status = iter(files), await self._client.call("GET", "status")
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(max(_LEAST_AT_ONCE, status["pictures_at_once"])):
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
            await self._call("DELETE", key)

    async def watch(self) -> None:
        """Indexes whatever appears, until cancelled."""
        recalled, reported = False, set[Path]()
        while True:
            start = time.monotonic()
            try:
                if not recalled:
                    await self.recall()
                    recalled, start = True, time.monotonic()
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
            await asyncio.sleep(max(pause, _LEAST_PAUSE))

    async def _index(self, file: File) -> str:
        try:
            key = check_id(photo_id(file.path))
        except InvalidRequest as error:
            raise InvalidRequest(f"{error} A file's id is its path: rename it.") from error
        data = await asyncio.to_thread(self._read, file.path)
        outcome = "updated" if key in self._stored else await self._follow_move(key, data)
        metadata = {}
        with suppress(NotFound):  # What is written there is kept, even if another process added the photo.
            metadata = (await self._call("GET", key))["metadata"]
        metadata |= {"path": str(file.path), "file_stamp": file.stamp}
        form = {"id": key, "metadata": json.dumps(metadata)}
        self._remember(await self._call("POST", files={"image": data}, data=form))
        return outcome

    def _read(self, path: Path) -> bytes:
        if not path.is_file() or path.stat().st_size > self._largest:
            raise InvalidRequest(
                f"It is not a file of at most {self._largest // MEGABYTE} MB (--max-body-mb)."
            )
        return path.read_bytes()

    async def _follow_move(self, key: str, data: bytes) -> str:
        """Renames the photo of a vanished file with the same content, which keeps an edited caption."""
        content_hash = (await asyncio.to_thread(hashlib.sha256, data)).hexdigest()
        for old in self._ids_by_hash.get(content_hash, []):
            stored = self._stored.get(old)
            if stored and stored.content_hash == content_hash and has_vanished(stored.path):
                del self._stored[old]
                with suppress(NotFound):
                    await self._call("PATCH", old, json={"id": key})
                    return "moved"
        return "added"

    def _remember(self, photo: dict[str, Any]) -> None:
        path = photo["metadata"].get("path")
        if isinstance(path, str) and photo_id(Path(path)) == photo["id"]:
            self._stored[photo["id"]] = Stored(
                Path(path), photo["metadata"].get("file_stamp"), photo["content_hash"]
            )
            self._ids_by_hash[photo["content_hash"]].append(photo["id"])

    async def _call(self, method: str, *key: str, **options: Any) -> Any:
        return await self._client.call(method, "collections", self.collection, "images", *key, **options)
