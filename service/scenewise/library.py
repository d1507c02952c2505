"""The collections as a client sees them: the models and the store, joined and kept off the event loop."""

import asyncio
import io
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from scenewise.errors import InvalidRequest, ServiceError
from scenewise.inference import Analysis, Inference, hash_content
from scenewise.storage.filters import Filter
from scenewise.storage.index import Floats
from scenewise.storage.records import Collection, Edit, Hit, NewPhoto, Order, Page, Photo, Query, Scope
from scenewise.storage.store import Store
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import IMAGE_SIDE, Picture

logger = logging.getLogger(__name__)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Addition:
    image: bytes
    id: str | None = None
    """By default the content's hash."""
    metadata: dict[str, Any] | None = None
    """By default what is stored under the id."""


@dataclass(frozen=True)
class Added:
    photo: Photo
    unchanged: bool


@dataclass(frozen=True)
class StoredPhoto:
    id: str


@dataclass(frozen=True)
class Term:
    subject: str | bytes | StoredPhoto
    """A text, a picture file, or a photo of the collection."""
    weight: float = 1


def make_preview(picture: Picture) -> bytes:
    preview, image = io.BytesIO(), picture.image.copy()
    image.thumbnail((IMAGE_SIDE, IMAGE_SIDE))  # Some detectors have it decoded larger.
    image.save(preview, "JPEG", quality=85)
    return preview.getvalue()


class Library:
    def __init__(self, inference: Inference, store: Store) -> None:
        self._inference = inference
        self._store = store
        self._search_id = inference.engine.search_id
        # A collection takes one writer at a time. Writes that wait here hold no thread that a search needs.
        self._writers = ThreadPoolExecutor(4, "writer")

    async def add(self, collection: str, addition: Addition) -> Added:
        """Returns once the photo is committed."""
        content_hash = await hash_content(addition.image)
        if kept := await self._write(lambda: self._keep_unchanged(collection, addition, content_hash)):
            return Added(kept, unchanged=True)
        analysis = await self._inference.analyse(addition.image, content_hash)
        (photo,) = await self._write(
            lambda: self._store.put(collection, self._search_id, [self._record(addition, analysis)])
        )
        return Added(photo, unchanged=False)

    async def add_each(self, collection: str, additions: Sequence[Addition]) -> list[Added | Exception]:
        """Each succeeds or fails alone. They enter the queues a few at a time, in order where ids repeat."""
        # The wrong model, or no database, fails the whole batch at once.
        await asyncio.to_thread(self._store.dimensions, collection, self._search_id)
        window = asyncio.Semaphore(self._inference.window)
        turns: dict[str | bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def add_one(addition: Addition) -> Added | Exception:
            async with turns[addition.id or addition.image], window:
                try:
                    return await self.add(collection, addition)
                except (ServiceError, InputError) as error:
                    return error
                except Exception as error:
                    logger.exception("A photo of a batch failed")
                    return error

        return await asyncio.gather(*map(add_one, additions))

    async def search(self, collection: str, terms: Sequence[Term], scope: Scope) -> list[Hit]:
        """For the direction of the terms' weighted sum."""
        vector = np.sum([term.weight * await self._embed(collection, term) for term in terms], axis=0)
        length = np.linalg.norm(vector)
        if length < 1e-4 * max(abs(term.weight) for term in terms) or not length:
            raise InvalidRequest("The terms cancel each other out. Change a weight.", "terms")
        sought = [term.subject for term in terms if term.weight > 0]
        text = sought[0] if len(sought) == 1 and isinstance(sought[0], str) else ""
        is_plain = text and len(terms) == 1 and scope.min_score is None
        query = Query(
            vector / length,
            scope,
            text,
            floor=self._inference.engine.search_floor if is_plain else None,
            without=tuple(term.subject.id for term in terms if isinstance(term.subject, StoredPhoto)),
        )
        return await asyncio.to_thread(self._store.search, collection, self._search_id, query)

    async def page(
        self, collection: str, order: Order, limit: int, cursor: str | None, only: Filter | None
    ) -> Page:
        return await asyncio.to_thread(self._store.page, collection, order, limit, cursor, only)

    async def get(self, collection: str, photo_id: str) -> Photo:
        return await asyncio.to_thread(self._store.get, collection, photo_id)

    async def preview(self, collection: str, photo_id: str) -> bytes:
        return await asyncio.to_thread(self._store.preview, collection, photo_id)

    async def edit(self, collection: str, photo_id: str, edit: Edit) -> Photo:
        return await self._write(lambda: self._store.edit(collection, photo_id, edit))

    async def delete(self, collection: str, photo_id: str) -> Photo:
        return await self._write(lambda: self._store.delete(collection, photo_id))

    async def collections(self) -> list[Collection]:
        return await asyncio.to_thread(self._store.collections)

    async def delete_collection(self, collection: str) -> Collection:
        return await self._write(lambda: self._store.delete_collection(collection))

    async def _write(self, change: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._writers.submit(change))

    async def _embed(self, collection: str, term: Term) -> Floats:
        if isinstance(term.subject, str):
            return await self._inference.embed_text(term.subject)
        if isinstance(term.subject, bytes):
            return (await self._inference.describe(term.subject, None)).vector
        return await asyncio.to_thread(self._store.vector, collection, self._search_id, term.subject.id)

    def _keep_unchanged(self, collection: str, addition: Addition, content_hash: str) -> Photo | None:
        return self._store.keep_unchanged(
            collection,
            addition.id or content_hash,
            content_hash=content_hash,
            search_id=self._search_id,
            caption_id=self._inference.engine.caption_id,
            metadata=addition.metadata,
        )

    def _record(self, addition: Addition, analysis: Analysis) -> NewPhoto:
        scene, picture = analysis.scene, analysis.picture
        photo = Photo(
            id=addition.id or analysis.content_hash,
            content_hash=analysis.content_hash,
            width=picture.width,
            height=picture.height,
            caption=scene.captions[0].text,
            confidence=scene.captions[0].confidence,
            caption_id=self._inference.engine.caption_id,
            objects=scene.objects,
            relations=scene.relations,
            metadata=addition.metadata or {},
            taken=picture.taken.isoformat() if picture.taken else None,
        )
        return NewPhoto(photo, scene.vector, make_preview(picture), keep_metadata=addition.metadata is None)
