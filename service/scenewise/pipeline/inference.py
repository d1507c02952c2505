"""A picture or text passes through the cache, then decoding, then a queue in front of its model."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from functools import partial

import numpy as np
from pydantic import TypeAdapter

from scenewise.domain.queries import Floats
from scenewise.errors import InvalidRequest
from scenewise.pipeline.batching import Batcher, Item, Priority, QueueCounts, Result
from scenewise.pipeline.cache import Cache
from scenewise.pipeline.files import PictureFile, hash_content
from scenewise.pipeline.reading import copy_to_read, decode_to_read
from scenewise.settings import PipelineSettings
from scenewise_models.engine import Engine
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import Picture, decode
from scenewise_models.pictures.memory import MemoryBudget
from scenewise_models.reading.quoting import is_about_text, with_quotes
from scenewise_models.results import (
    USUAL_CAPTION,
    Caption,
    CaptionOptions,
    DetectedObject,
    Reading,
    Relation,
    Scene,
    Tag,
)

_PICTURE_NICENESS = 5
"""A query is short and somebody waits for it, so it gets most of a core that it shares with a picture."""
_BACKGROUND_NICENESS = 10
_QUIET_SECONDS = 0.2
"""Background work waits this long after a picture, so that it does not start between one add and the next."""
_SCENE_JSON = TypeAdapter(
    tuple[tuple[DetectedObject, ...], tuple[Relation, ...], tuple[Caption, ...], tuple[Tag, ...], str, bool]
)
_READING_JSON = TypeAdapter(Reading)
_SCENE_FORMAT = 3
"""Raise this with any change to the JSON, because replicas of two versions may share a Redis."""


class Inference:
    def __init__(self, engine: Engine, cache: Cache, settings: PipelineSettings) -> None:
        self.later_queues: list[Batcher] = []
        """Stages that follow this one list their queues here, to have them reported."""
        self.background_gives_way = True
        """A process in which nobody waits for a reply turns this off."""
        self.engine, self._cache = engine, cache
        self.cache_hits = self.cache_misses = 0
        self._decoding = dict.fromkeys(Priority, 0)
        batch_size = settings.batch_size or engine.batch_size
        queue_size = settings.queue_size or max(64, 4 * engine.workers * batch_size)
        # While each worker runs a batch, its next one is decoded.
        self.max_in_flight = min(queue_size, 2 * engine.workers * batch_size)
        """Sending this many inputs at a time keeps the models busy without filling a queue."""
        queue = partial(Batcher, queue_size=queue_size, workers=engine.workers, batch_size=batch_size)
        niced = partial(queue, niceness=_PICTURE_NICENESS)
        self._budget = MemoryBudget(settings.decoding_mb)
        self._decoder = niced(self._decode_batch, name="decoding", workers=engine.decoders, batch_size=1)
        self._pictures = niced(self._analyse_batch, name="pictures")
        self._texts: Batcher[str, Floats] = queue(lambda texts: list(engine.embed_texts(texts)), name="texts")
        self._readings = niced(self._read_batch, name="reading", batch_size=1)
        self._copier = ThreadPoolExecutor(engine.decoders, "copying")
        self._background_readings = self.background_queue(self._read_giving_way, engine.workers)
        self._background_decoder = self.background_queue(self._decode_batch, engine.decoders)
        self._background_pictures = self.background_queue(engine.analyse, engine.workers, batch_size)

    async def describe(
        self, data: bytes, caption: CaptionOptions | None, priority: Priority = Priority.INTERACTIVE
    ) -> Scene:
        # No preview is made, so a HEIC's small thumbnail may be enough.
        return await self._scene(await PictureFile.of(data, self.engine.detector.side), caption, priority)

    async def describe_and_read(
        self, file: PictureFile, caption: CaptionOptions, *, whole: bool = True
    ) -> Scene:
        """Without `whole`, only what the captions would quote is read, and `text` stays empty."""
        scene = await self._scene(file, caption, Priority.INTERACTIVE)
        quotes = self.engine.quotes
        if not (scene.shows_text and (whole or quotes)):
            return scene
        is_scene = not is_about_text(scene.captions[0].text, scene.kind)
        scene = replace(scene, **vars(await self.read(file, whole=whole, is_scene=is_scene)))
        return with_quotes(scene, caption.word_limit) if quotes else scene

    async def read(self, file: PictureFile, *, whole: bool = True, is_scene: bool = False) -> Reading:
        if not self.engine.reader.is_installed:
            return Reading()
        key = f"scenewise:reading{_SCENE_FORMAT}:{whole},{is_scene}:{file.content_hash}"
        if cached := await self._cached(key):
            return _READING_JSON.validate_json(cached)
        reading = await asyncio.wrap_future(
            self._readings.submit((file.data, whole, is_scene), Priority.INTERACTIVE)
        )
        await self._cache.put(key, _READING_JSON.dump_json(reading))
        return reading

    async def copy_to_read_later(self, data: bytes, picture: Picture) -> bytes:
        size = picture.width, picture.height
        return await asyncio.wrap_future(self._copier.submit(copy_to_read, data, size, self._budget))

    async def analyse(self, data: bytes, content_hash: str) -> tuple[Picture, Scene]:
        """Analyse a photo for a collection. Its preview needs it decoded, even if its scene is cached."""
        file = PictureFile(data, content_hash, self.engine.picture_side)
        return await self.decoded(file, Priority.BULK), await self._scene(file, USUAL_CAPTION, Priority.BULK)

    async def embed_text(self, text: str, priority: Priority = Priority.INTERACTIVE) -> Floats:
        key = f"scenewise:text:{self.engine.search_id}:{await hash_content(text.encode())}"
        if cached := await self._cached(key):
            return np.frombuffer(cached, "<f4")
        vector = await asyncio.wrap_future(self._texts.submit(text, priority))
        await self._cache.put(key, vector.astype("<f4").tobytes())
        return vector

    async def embed(self, inputs: Sequence[str | bytes]) -> list[Floats]:
        """Embed texts and picture files. A list of several enters the queues gradually, as bulk work."""
        priority = Priority.INTERACTIVE if len(inputs) == 1 else Priority.BULK
        in_flight = asyncio.Semaphore(self.max_in_flight)

        async def embed_one(index: int, item: str | bytes) -> Floats:
            async with in_flight:
                if isinstance(item, str):
                    return await self.embed_text(item, priority)
                try:
                    return (await self.describe(item, None, priority)).vector
                except InvalidRequest as error:
                    raise InvalidRequest(str(error), f"input[{index}]") from error

        tasks = [asyncio.ensure_future(embed_one(index, item)) for index, item in enumerate(inputs)]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def background_queue(
        self, run: Callable[[Sequence[Item]], Sequence[Result]], workers: int, batch_size: int = 1
    ) -> Batcher[Item, Result]:
        """Return a queue with threads of its own, which start no batch while a request uses the models."""

        def when_quiet(items: Sequence[Item]) -> Sequence[Result]:
            self._give_way()
            return run(items)

        return Batcher(when_quiet, "background", workers, batch_size, sys.maxsize, _BACKGROUND_NICENESS)

    async def quiet(self) -> None:
        while self._is_in_use():
            await asyncio.sleep(_QUIET_SECONDS / 4)

    async def decode_in_background(self, data: bytes) -> Picture:
        job = data, self.engine.picture_side
        return await asyncio.wrap_future(self._background_decoder.submit(job, Priority.BULK))

    async def analyse_in_background(self, picture: Picture) -> Scene:
        """The cache is left out, because the picture may be only a preview."""
        return await asyncio.wrap_future(self._background_pictures.submit(picture, Priority.BULK))

    async def read_in_background(self, data: bytes, is_scene: bool) -> tuple[Reading, int]:
        """Also return the long side at which the picture was read."""
        return await asyncio.wrap_future(self._background_readings.submit((data, is_scene), Priority.BULK))

    def queue_counts(self) -> dict[str, QueueCounts]:
        queues: list[Batcher] = [self._decoder, self._pictures, self._texts, self._readings]
        return {queue.name: queue.counts() for queue in queues + self.later_queues}

    def check_room(self, priority: Priority) -> None:
        """A picture that is being decoded has a place reserved, so that none is refused after decoding."""
        self._pictures.check_room(priority, reserved=self._decoding[priority])

    async def decoded(self, file: PictureFile, priority: Priority = Priority.INTERACTIVE) -> Picture:
        file.picture = file.picture or await self.decode(file.data, file.side, priority)
        return file.picture

    async def decode(self, data: bytes, side: int, priority: Priority = Priority.INTERACTIVE) -> Picture:
        self.check_room(priority)
        self._decoding[priority] += 1
        try:
            return await asyncio.wrap_future(self._decoder.submit((data, side), priority))
        finally:
            self._decoding[priority] -= 1

    def _is_in_use(self) -> bool:
        queues: list[Batcher] = [self._decoder, self._pictures, self._readings]
        return (
            min(queue.idle_seconds() for queue in queues) < _QUIET_SECONDS or not self._texts.idle_seconds()
        )

    def _give_way(self) -> None:
        while self.background_gives_way and self._is_in_use():
            time.sleep(_QUIET_SECONDS / 4)

    def _read_batch(self, files: Sequence[tuple[bytes, bool, bool]]) -> list[Reading]:
        ((data, whole, is_scene),) = files
        return [self.engine.reader.read(decode_to_read(data, self._budget), whole=whole, is_scene=is_scene)]

    def _read_giving_way(self, files: Sequence[tuple[bytes, bool]]) -> list[tuple[Reading, int]]:
        ((data, is_scene),) = files
        image = decode_to_read(data, self._budget)
        return [(self.engine.reader.read(image, is_scene=is_scene, pause=self._give_way), max(image.size))]

    def _decode_batch(self, files: Sequence[tuple[bytes, int]]) -> list[Picture]:
        try:
            return [decode(data, side, self._budget) for data, side in files]
        except InputError as error:
            raise InvalidRequest(str(error), "image") from error

    def _analyse_batch(self, batch: Sequence[tuple[Picture, CaptionOptions | None]]) -> list[Scene]:
        """The engine takes one set of caption options a call, so the batch is grouped by its options."""
        scenes, more_to_come = {}, bool(self._pictures.counts().waiting) or any(self._decoding.values())
        for options in {asked for _, asked in batch}:
            pictures = [picture for picture, asked in batch if asked == options]
            scenes[options] = iter(self.engine.analyse(pictures, options, more_to_come=more_to_come))
        return [next(scenes[asked]) for _, asked in batch]

    async def _scene(self, file: PictureFile, caption: CaptionOptions | None, priority: Priority) -> Scene:
        key = self._scene_key(file.content_hash, caption)
        if cached := await self._cached_scene(key):
            return cached
        picture = await self.decoded(file, priority)
        scene = await asyncio.wrap_future(self._pictures.submit((picture, caption), priority))
        described = _SCENE_JSON.dump_json(
            (scene.objects, scene.relations, scene.captions, scene.tags, scene.kind, scene.shows_text)
        )
        await self._cache.put(key, scene.vector.astype("<f4").tobytes() + described)
        return scene

    async def _cached_scene(self, key: str) -> Scene | None:
        if not (cached := await self._cached(key)):
            return None
        split = 4 * self.engine.dimensions
        return Scene(np.frombuffer(cached[:split], "<f4"), *_SCENE_JSON.validate_json(cached[split:]))

    def _scene_key(self, content_hash: str, caption: CaptionOptions | None) -> str:
        asked = caption and replace(caption, max_words=caption.word_limit)
        caption_id = ",".join(map(str, [self.engine.caption_id, *astuple(asked)])) if asked else "none"
        return f"scenewise:scene{_SCENE_FORMAT}:{self.engine.search_id}:{caption_id}:{content_hash}"

    async def _cached(self, key: str) -> bytes | None:
        cached = await self._cache.get(key)
        self.cache_hits += cached is not None
        self.cache_misses += cached is None
        return cached
