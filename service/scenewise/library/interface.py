"""The interface through which commands and folder indexing use a library, in this process or on a server."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar, TypeVarTuple

from scenewise.domain.checks import MAX_PAGE_SIZE
from scenewise.domain.duplicates import Duplicates
from scenewise.domain.files import MAX_FILES_PAGE, FileChanges, FilePage, StoredFile
from scenewise.domain.filters import Filter
from scenewise.domain.photos import AddedPhoto, Addition, Description, Edit, Page, Photo
from scenewise.domain.queries import Answer, Order, SearchOptions, Term
from scenewise.domain.words import SetAside, SetAsidePage
from scenewise.domain.work import Progress
from scenewise.errors import Overloaded, Unavailable
from scenewise.library.originals import Originals
from scenewise_models.results import CaptionOptions

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Records(Protocol):
    """The part of a library that needs no models."""

    async def page(
        self, collection: str, order: Order, limit: int, cursor: str | None, only: Filter | None = None
    ) -> Page: ...

    async def files(self, collection: str, limit: int, cursor: str | None) -> FilePage: ...

    async def exclusions(self, collection: str, limit: int, cursor: str | None) -> FilePage: ...

    async def change_files(self, collection: str, changes: FileChanges) -> list[StoredFile]: ...

    async def admit(self, collection: str, photo_id: str) -> StoredFile: ...

    async def set_aside(self, collection: str, limit: int, cursor: str | None) -> SetAsidePage: ...

    async def restore(self, collection: str, number: int, photo_id: str | None) -> Photo: ...

    async def erase(self, collection: str, number: int) -> SetAside: ...

    async def duplicates(self, collection: str, limit: int, offset: int) -> Duplicates: ...


class Describer(Protocol):
    """The part of a library that needs no collections."""

    async def caption_id(self) -> str: ...

    async def describe(self, image: bytes, options: CaptionOptions) -> Description: ...


class Library(Describer, Records, Protocol):
    """A method raises InvalidRequest if its input is at fault, and another ServiceError if work must stop."""

    async def pictures_at_once(self) -> int:
        """Return how many pictures to send at a time to keep the models busy."""

    async def add(self, collection: str, addition: Addition) -> AddedPhoto: ...

    async def get(self, collection: str, photo_id: str) -> Photo: ...

    async def edit(self, collection: str, photo_id: str, edit: Edit) -> Photo: ...

    async def delete(self, collection: str, photo_id: str) -> Photo: ...

    async def search(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Answer: ...

    def finish_work(self, collection: str, originals: Originals) -> AsyncIterator[list[Progress]]:
        """Yield the progress of a collection's background work, first as it stands, until none is running."""


async def retrying(call: Callable[[*Arguments], Awaitable[Result]], *arguments: *Arguments) -> Result:
    """Call a library, and wait out a full queue or a restart for up to two minutes."""
    for _ in range(120):
        with suppress(Overloaded, Unavailable):
            return await call(*arguments)
        await asyncio.sleep(1)
    return await call(*arguments)


async def pages(library: Records, collection: str) -> AsyncIterator[Page]:
    """Yield all of a collection's photos, in order of id."""
    cursor: str | None = ""
    while cursor is not None:
        yield (page := await retrying(library.page, collection, "id", MAX_PAGE_SIZE, cursor))
        cursor = page.next_cursor


async def all_files(
    page_of: Callable[[str, int, str | None], Awaitable[FilePage]], collection: str, prefix: str = ""
) -> list[StoredFile]:
    """Read a library's `files` or `exclusions`, as far as their ids begin with `prefix`."""
    found: list[StoredFile] = []
    cursor: str | None = prefix  # The pages are in order of id, and a cursor is the id to go on after.
    while cursor is not None and cursor.startswith(prefix):
        page = await retrying(page_of, collection, MAX_FILES_PAGE, cursor)
        found += [old for old in page.files if old.id.startswith(prefix)]
        cursor = page.next_cursor
    return found
