"""Detailed captions have a cache entry and a queue of their own, since each takes about a second."""

import asyncio
from collections.abc import Sequence
from dataclasses import astuple, replace

from pydantic import TypeAdapter

from scenewise.errors import ModelUnavailable
from scenewise.pipeline.batching import Batcher, Priority
from scenewise.pipeline.cache import Cache
from scenewise.pipeline.files import PictureFile, hash_content
from scenewise.pipeline.inference import Inference
from scenewise_models.errors import SetupError
from scenewise_models.pictures.decoding import Picture
from scenewise_models.reading.quoting import is_about_text
from scenewise_models.results import DETAILED_VERSION, Caption, CaptionOptions, Scene

_NICENESS = 8
"""Quick captions and searches get most of any core that they share with a detailed caption."""
_QUEUE_SIZE = 64
_JSON = TypeAdapter(tuple[Caption, ...])


class DetailedCaptions:
    def __init__(self, inference: Inference, cache: Cache) -> None:
        self._inference, self._engine, self._cache = inference, inference.engine, cache
        # One caption uses every core, so a second worker would only contend with the first.
        self._queue = Batcher(self._write, "detailed", 1, 1, _QUEUE_SIZE, _NICENESS)
        inference.later_queues.append(self._queue)

    async def captions(self, file: PictureFile, scene: Scene, options: CaptionOptions) -> tuple[Caption, ...]:
        """`scene` is the picture's own, with its quick captions and any text that was read."""
        asked = repr([self._engine.caption_id, scene.main_words, *astuple(options)]).encode()
        key = f"scenewise:detailed{DETAILED_VERSION}:{await hash_content(asked)}:{file.content_hash}"
        if cached := await self._cache.get(key):
            return _JSON.validate_json(cached)
        if scene.text and not scene.main_words and not is_about_text(scene.captions[0].text, scene.kind):
            scene = replace(scene, small_words=(await self._inference.read(file, whole=False)).main_words)
        job = await self._inference.decoded(file), scene, options
        captions = await asyncio.wrap_future(self._queue.submit(job, Priority.INTERACTIVE))
        await self._cache.put(key, _JSON.dump_json(captions))
        return captions

    def _write(self, jobs: Sequence[tuple[Picture, Scene, CaptionOptions]]) -> list[tuple[Caption, ...]]:
        try:
            return [self._engine.detailed_captions(*job) for job in jobs]
        except SetupError as error:
            raise ModelUnavailable(str(error), "style") from error
