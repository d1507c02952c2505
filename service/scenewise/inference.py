"""From bytes or text to a result: the cache, then decoding, then a queue in front of each model."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from scenewise.batching import Batcher, Priority, QueueCounts
from scenewise.cache import Cache
from scenewise.errors import InvalidRequest
from scenewise.settings import ENGINE_SETTINGS, Settings
from scenewise_models.engine import Engine
from scenewise_models.errors import InputError
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import Picture, decode
from scenewise_models.results import USUAL_CAPTION, Caption, CaptionOptions, DetectedObject, Relation, Scene

_PICTURE_NICENESS = 5
"""A query is short and somebody waits for it, so it gets most of a core that it shares with a picture."""
_DESCRIPTION = TypeAdapter(tuple[tuple[DetectedObject, ...], tuple[Relation, ...], tuple[Caption, ...]])


@dataclass(frozen=True)
class Analysis:
    """All that a collection keeps of a photo."""

    content_hash: str
    picture: Picture
    scene: Scene


@dataclass
class CacheCounts:
    hits: int = 0
    misses: int = 0


def engine_options(settings: Settings) -> EngineOptions:
    return EngineOptions(
        **{name: getattr(settings, name) for name in ENGINE_SETTINGS if getattr(settings, name)}
    )


class Inference:
    def __init__(self, engine: Engine, cache: Cache, settings: Settings) -> None:
        self.engine = engine
        self.cache_counts = CacheCounts()
        self._cache = cache
        self._decoding: Counter[Priority] = Counter()
        batch_size = settings.batch_size or engine.batch_size
        # While two batches run on a GPU, two more are decoded.
        queue_size = settings.queue_size or max(64, 4 * batch_size)
        self.window = min(queue_size, 2 * engine.workers * batch_size)
        queue = partial(Batcher, queue_size=queue_size)
        # Few pictures are ever at full size at once, which is what bounds memory.
        self._decoder: Batcher[bytes, Picture] = queue(
            lambda files: [decode(data, engine.picture_side) for data in files],
            name="decoding",
            workers=engine.decoders,
            batch_size=1,
            niceness=_PICTURE_NICENESS,
        )
        self._pictures: Batcher[tuple[Picture, CaptionOptions | None], Scene] = queue(
            self._look_at_batch,
            name="picture",
            workers=engine.workers,
            batch_size=batch_size,
            niceness=_PICTURE_NICENESS,
        )
        self._texts: Batcher[str, NDArray[np.float32]] = queue(
            lambda texts: list(engine.embed_texts(texts)),
            name="text",
            workers=engine.workers,
            batch_size=batch_size,
        )

    async def describe(
        self, data: bytes, caption: CaptionOptions | None, priority: Priority = Priority.INTERACTIVE
    ) -> Scene:
        key = self._scene_key(await hash_content(data), caption)
        if cached := await self._recall(key):
            return self._unpack(cached)
        return await self._look(key, await self.decode(data, priority), priority, caption)

    async def analyse(self, data: bytes, content_hash: str) -> Analysis:
        """Bulk work. The picture is decoded even where its scene is cached, since the preview needs it."""
        key = self._scene_key(content_hash, USUAL_CAPTION)
        picture = await self.decode(data, Priority.BULK)
        cached = await self._recall(key)
        scene = (
            self._unpack(cached) if cached else await self._look(key, picture, Priority.BULK, USUAL_CAPTION)
        )
        return Analysis(content_hash, picture, scene)

    async def embed_text(self, text: str, priority: Priority = Priority.INTERACTIVE) -> NDArray[np.float32]:
        key = f"scenewise:text:{self.engine.search_id}:{await hash_content(text.encode())}"
        if cached := await self._recall(key):
            return np.frombuffer(cached, "<f4")
        vector = await asyncio.wrap_future(self._texts.submit(text, priority))
        await self._cache.put(key, vector.astype("<f4").tobytes())
        return vector

    async def embed(self, inputs: Sequence[str | bytes]) -> list[NDArray[np.float32]]:
        """Texts and picture files. A long list enters the queues a few at a time, as bulk work."""
        priority = Priority.INTERACTIVE if len(inputs) == 1 else Priority.BULK
        window = asyncio.Semaphore(self.window)

        async def embed_one(index: int, item: str | bytes) -> NDArray[np.float32]:
            async with window:
                if isinstance(item, str):
                    return await self.embed_text(item, priority)
                try:
                    return (await self.describe(item, None, priority)).vector
                except InputError as error:
                    raise InvalidRequest(str(error), f"input[{index}]") from error

        tasks = [asyncio.ensure_future(embed_one(index, item)) for index, item in enumerate(inputs)]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def queue_counts(self) -> dict[str, QueueCounts]:
        return {
            "decoding": self._decoder.counts(),
            "pictures": self._pictures.counts(),
            "texts": self._texts.counts(),
        }

    def check_room(self, priority: Priority) -> None:
        """A picture that is being decoded has its place kept, so that none is refused once it is paid for."""
        self._pictures.check_room(priority, coming=self._decoding[priority])

    async def decode(self, data: bytes, priority: Priority = Priority.INTERACTIVE) -> Picture:
        self.check_room(priority)
        self._decoding[priority] += 1
        try:
            return await asyncio.wrap_future(self._decoder.submit(data, priority))
        finally:
            self._decoding[priority] -= 1

    async def _look(
        self, key: str, picture: Picture, priority: Priority, caption: CaptionOptions | None
    ) -> Scene:
        scene = await asyncio.wrap_future(self._pictures.submit((picture, caption), priority))
        description = _DESCRIPTION.dump_json((scene.objects, scene.relations, scene.captions))
        await self._cache.put(key, scene.vector.astype("<f4").tobytes() + description)
        return scene

    def _look_at_batch(self, batch: Sequence[tuple[Picture, CaptionOptions | None]]) -> list[Scene]:
        scenes = {
            options: iter(
                self.engine.analyse([picture for picture, asked in batch if asked == options], options)
            )
            for options in {asked for _, asked in batch}
        }
        return [next(scenes[asked]) for _, asked in batch]

    def _unpack(self, cached: bytes) -> Scene:
        split = 4 * self.engine.dimensions
        return Scene(np.frombuffer(cached[:split], "<f4"), *_DESCRIPTION.validate_json(cached[split:]))

    def _scene_key(self, content_hash: str, caption: CaptionOptions | None) -> str:
        caption_id = ",".join(map(str, [self.engine.caption_id, *astuple(caption)])) if caption else "none"
        return f"scenewise:scene:{self.engine.search_id}:{caption_id}:{content_hash}"

    async def _recall(self, key: str) -> bytes | None:
        cached = await self._cache.get(key)
        self.cache_counts.hits += cached is not None
        self.cache_counts.misses += cached is None
        return cached


async def hash_content(data: bytes) -> str:
    if len(data) < 1_000_000:  # Quicker than a trip to a thread.
        return hashlib.sha256(data).hexdigest()
    return (await asyncio.to_thread(hashlib.sha256, data)).hexdigest()
