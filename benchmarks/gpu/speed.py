"""The service's queues and models, from JPEG bytes to results, beside plain transformers loops."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.loops import BlipLoop, SiglipLoop
from benchmarks.table import Line
from scenewise.pipeline.batching import Priority
from scenewise.pipeline.cache import create_cache
from scenewise.pipeline.inference import Inference
from scenewise.settings import PipelineSettings
from scenewise_models.engine import Engine
from scenewise_models.results import USUAL_CAPTION, Scene

Step = Callable[[Sequence[bytes]], Any]


def lines(
    engine: Engine, settings: PipelineSettings, backbone: Path, files: Sequence[bytes]
) -> Iterator[Line]:
    """The peers run on the same device, with the same batch size, in fp16 on a GPU."""
    inference = Inference(engine, create_cache(settings), settings)
    size = settings.batch_size or engine.batch_size
    scenes = asyncio.run(_describe(inference, files[: inference.max_in_flight]))  # It warms the device too.
    words = round(mean(len(scene.captions[0].text.split()) for scene in scenes))
    ours = _rate(lambda batch: asyncio.run(_describe(inference, batch)), [files])

    batches = [files[start : start + size] for start in range(0, len(files), size)]
    siglip, blip = SiglipLoop(backbone, engine.device), BlipLoop(words, engine.device)
    for work, name, step in [
        ("Indexing, target 2x", "transformers loop, embedding only,", siglip.embed_pictures),
        ("Captions, target 5x", f"BLIP base, random weights, {words} tokens,", blip.caption),
    ]:
        step(batches[0])
        yield Line(work, "photos/s", ours, {name: _rate(step, batches)})


async def _describe(inference: Inference, files: Sequence[bytes]) -> list[Scene]:
    window = asyncio.Semaphore(inference.max_in_flight)

    async def describe(data: bytes) -> Scene:
        async with window:
            return await inference.describe(data, USUAL_CAPTION, Priority.BULK)

    return await asyncio.gather(*map(describe, files))


def _rate(step: Step, batches: Sequence[Sequence[bytes]]) -> float:
    start = time.perf_counter()
    for batch in batches:
        step(batch)
    return sum(map(len, batches)) / (time.perf_counter() - start)
