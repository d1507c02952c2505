"""A LocalLibrary joins the models and the store in this process, and keeps both off the event loop."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scenewise.domain.deletions import Deleted, Deletion
from scenewise.domain.files import FileChanges, Move
from scenewise.domain.filters import Filter
from scenewise.domain.photos import (
    AddedPhoto,
    Addition,
    Collection,
    Edit,
    NewPhoto,
    Photo,
    SearchId,
)
from scenewise.domain.queries import Answer, SearchOptions, Term
from scenewise.domain.timeline import Timeline
from scenewise.domain.work import Progress
from scenewise.errors import Conflict, ServiceError
from scenewise.library.analysis import analyse
from scenewise.library.background.backlog import Backlog, Work
from scenewise.library.background.models import caption_model, model_work
from scenewise.library.background.text import text_work
from scenewise.library.describer import LocalDescriber
from scenewise.library.gathering import Gathering
from scenewise.library.originals import Originals
from scenewise.library.records import LocalRecords
from scenewise.library.search.searcher import Searcher
from scenewise.pipeline.files import hash_content
from scenewise.settings import PipelineSettings
from scenewise.storage.sql.model_change import ModelChange, Reindex, Upgrade
from scenewise.storage.sql.text_queue import TextQueue
from scenewise.storage.store import Store
from scenewise_models.options import TOWERS, Tower

logger = logging.getLogger(__name__)


class LocalLibrary(LocalDescriber, LocalRecords):
    """This implements `interface.Library`, and has the further methods that only the HTTP API calls."""

    def __init__(self, settings: PipelineSettings, store: Store, towers: Sequence[Tower] = TOWERS) -> None:
        LocalDescriber.__init__(self, settings, towers)
        LocalRecords.__init__(self, store)
        self._search_id = SearchId(self._engine.search_id, self._engine.earlier_search_ids)
        self._captions = caption_model(self._engine, settings)
        self._searcher = Searcher(self._engine, self.inference, store, self._search_id)
        self._eraser = ThreadPoolExecutor(4, "eraser")  # Deleting a large collection takes minutes.
        # A bucket may be slow. Here it holds no thread that a search needs.
        self._fetchers = ThreadPoolExecutor(32 if store.database.objects.url else 4, "preview")
        works = [self._model_work(Upgrade)]
        if self._engine.reader.is_installed:
            works.append(text_work(self.inference, self._text_queue))
        self._gathering = Gathering(self.inference.max_in_flight)
        self.backlog = Backlog(store.database, works, self.inference.quiet)

    async def pictures_at_once(self) -> int:
        return self.inference.max_in_flight

    async def add(self, collection: str, addition: Addition) -> AddedPhoto:
        """Add a photo, and return once it is committed."""
        content_hash = await hash_content(addition.image)
        if kept := await self._already_stored(collection, addition, content_hash):
            return AddedPhoto(**vars(kept), unchanged=True)
        new = await self._gathering.join(analyse(self.inference, addition, content_hash))
        return await self._put(collection, addition, new)

    async def add_analysed(self, collection: str, addition: Addition, new: NewPhoto) -> AddedPhoto:
        """Add a photo that these models have analysed elsewhere. The addition need not hold its bytes."""
        if kept := await self._already_stored(collection, addition, new.photo.content_hash):
            return AddedPhoto(**vars(kept), unchanged=True)
        return await self._put(collection, addition, new)

    async def _put(self, collection: str, addition: Addition, new: NewPhoto) -> AddedPhoto:
        if not self._captions.is_registered:
            await self._write(lambda: self._captions.register(self._store.database))
        if addition.only_new:
            added = await self._write(lambda: self._store.put_if_new(collection, self._search_id, new))
        elif stored := await asyncio.wrap_future(self._store.groups.submit(collection, self._search_id, new)):
            added = AddedPhoto(**vars(stored))
        else:
            raise Conflict(f"The file '{new.photo.id}' is kept out, because its photo was deleted.", "id")
        if added.text_state != "done":
            self.backlog.wake()
        return added

    async def _already_stored(self, collection: str, addition: Addition, content_hash: str) -> Photo | None:
        if addition.only_new:
            return await asyncio.to_thread(self._store.with_content, collection, content_hash)
        keep_unchanged = partial(self._store.keep_unchanged, collection, self._search_id, addition)
        kept = await self._write(lambda: keep_unchanged(content_hash, self._engine.caption_id))
        if kept and addition.file:
            move = Move(kept.id, content_hash, kept.id, addition.file)
            await self.change_files(collection, FileChanges(moves=[move]))
            return kept.with_file(addition.file)
        return kept

    async def add_each(self, collection: str, additions: Sequence[Addition]) -> list[AddedPhoto | Exception]:
        """Add several photos, of which each succeeds or fails alone. Repeats of an id are added in order."""
        # The wrong model, or no database, fails the whole batch at once.
        await asyncio.to_thread(self._store.dimensions, collection, self._search_id)
        in_flight = asyncio.Semaphore(self.inference.max_in_flight)
        locks: dict[str | bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def add_one(addition: Addition) -> AddedPhoto | Exception:
            async with locks[addition.id or addition.image], in_flight:
                try:
                    return await self.add(collection, addition)
                except Exception as error:
                    if not isinstance(error, ServiceError):
                        logger.exception("A photo of a batch failed")
                    return error

        return await asyncio.gather(*map(add_one, additions))

    async def search(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Answer:
        return await self._searcher.search(collection, terms, options)

    async def get(self, collection: str, photo_id: str) -> Photo:
        return await asyncio.to_thread(self._store.get, collection, photo_id)

    async def preview(self, collection: str, photo_id: str) -> bytes:
        return (await self.hashed_preview(collection, photo_id))[1]

    async def hashed_preview(self, collection: str, photo_id: str) -> tuple[str, bytes]:
        return await asyncio.wrap_future(
            self._fetchers.submit(self._store.hashed_preview, collection, photo_id)
        )

    async def edit(self, collection: str, photo_id: str, edit: Edit) -> Photo:
        return await self._write(lambda: self._store.edit(collection, photo_id, edit))

    async def delete(self, collection: str, photo_id: str, expected: frozenset[str] | None = None) -> Photo:
        return await self._write(lambda: self._store.delete(collection, photo_id, expected))

    async def delete_photos(self, collection: str, deletion: Deletion) -> Deleted:
        return await asyncio.wrap_future(self._eraser.submit(self._store.delete_photos, collection, deletion))

    async def timeline(self, collection: str, only: Filter | None) -> Timeline:
        return await asyncio.to_thread(self._store.timeline, collection, only)

    async def collection(self, name: str) -> Collection:
        return await asyncio.to_thread(self._store.collection, name)

    async def collections(self) -> list[Collection]:
        return await asyncio.to_thread(self._store.collections)

    async def delete_collection(self, collection: str) -> Collection:
        return await asyncio.wrap_future(self._eraser.submit(self._store.delete_collection, collection))

    def finish_work(self, collection: str, originals: Originals) -> AsyncIterator[list[Progress]]:
        return self.backlog.finish(collection, originals)

    def reindex(self, collection: str) -> AsyncIterator[list[Progress]]:
        """Move a collection from whatever models it has."""
        backlog = Backlog(self._store.database, [self._model_work(Reindex)], self.inference.quiet)
        return backlog.finish(collection, None)

    def _text_queue(self, collection: str) -> TextQueue:
        folder = self.backlog.originals.id_prefix(collection) if self.backlog.originals else None
        return TextQueue(self._store.database, collection, self._captions, folder)

    def _model_work(self, change: type[ModelChange]) -> Work:
        queue = partial(change, self._store.database, search_id=self._search_id, captions=self._captions)
        return model_work(self.inference, queue)
