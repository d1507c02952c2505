"""The part of a library in this process that needs no models, so that a command can use it at once."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from scenewise.domain.duplicates import Duplicates
from scenewise.domain.files import FileChanges, FilePage, StoredFile
from scenewise.domain.filters import Filter
from scenewise.domain.photos import Page, Photo
from scenewise.domain.queries import Order
from scenewise.domain.words import SetAside, SetAsidePage
from scenewise.library.search.suggestions import suggest
from scenewise.storage.store import Store

Result = TypeVar("Result")


class LocalRecords:
    """This implements `interface.Records`, and has the further methods that only the server calls."""

    def __init__(self, store: Store) -> None:
        self._store, self._records = store, store.records
        # A write may have to wait for others. Here it holds no thread that a search needs.
        self._writers = ThreadPoolExecutor(4, "writer")
        self._comparer = ThreadPoolExecutor(1, "comparer")  # Two requests at once would do the same work.

    async def page(
        self, collection: str, order: Order, limit: int, cursor: str | None, only: Filter | None = None
    ) -> Page:
        page = await asyncio.to_thread(self._store.page, collection, order, limit, cursor, only)
        if page.count or not only:
            return page
        return replace(
            page, suggestions=await asyncio.to_thread(suggest, self._store.vocabulary(collection), only)
        )

    async def files(self, collection: str, limit: int, cursor: str | None) -> FilePage:
        return await asyncio.to_thread(self._records.files, collection, limit, cursor, excluded=False)

    async def exclusions(self, collection: str, limit: int, cursor: str | None) -> FilePage:
        return await asyncio.to_thread(self._records.files, collection, limit, cursor, excluded=True)

    async def files_version(self, collection: str) -> tuple[int, ...]:
        return await asyncio.to_thread(self._records.files_version, collection)

    async def change_files(self, collection: str, changes: FileChanges) -> list[StoredFile]:
        return await self._write(lambda: self._records.change_files(collection, changes))

    async def admit(self, collection: str, photo_id: str) -> StoredFile:
        return await self._write(lambda: self._records.admit(collection, photo_id))

    async def set_aside(self, collection: str, limit: int, cursor: str | None) -> SetAsidePage:
        return await asyncio.to_thread(
            self._records.set_aside, collection, limit, int(cursor) if cursor else None
        )

    async def set_aside_preview(self, collection: str, number: int) -> bytes:
        return await asyncio.to_thread(self._records.set_aside_preview, collection, number)

    async def restore(self, collection: str, number: int, photo_id: str | None) -> Photo:
        return await self._write(lambda: self._records.restore(collection, number, photo_id))

    async def erase(self, collection: str, number: int) -> SetAside:
        return await self._write(lambda: self._records.erase(collection, number))

    async def duplicates(self, collection: str, limit: int, offset: int) -> Duplicates:
        found = self._comparer.submit(self._store.duplicates.find, collection, limit, offset)
        return await asyncio.wrap_future(found)

    async def _write(self, change: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._writers.submit(change))
