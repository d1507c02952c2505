"""The service's queues and models, from JPEG bytes to results, beside plain transformers loops."""

import asyncio
import io
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import torch
import transformers
from PIL import Image

from benchmarks.table import Line
from scenewise.batching import Priority
from scenewise.cache import create_cache
from scenewise.inference import Inference
from scenewise.settings import Settings
from scenewise_models.engine import Engine
from scenewise_models.results import USUAL_CAPTION, Scene

Step = Callable[[Sequence[bytes]], Any]


def lines(engine: Engine, settings: Settings, backbone: Path, files: Sequence[bytes]) -> Iterator[Line]:
    """The peers run on the same device, with the same batch size, in fp16 on a GPU."""
    inference = Inference(engine, create_cache(settings), settings)
    size = settings.batch_size or engine.batch_size
    scenes = asyncio.run(_describe(inference, files[: inference.window]))  # It warms the device too.
    words = round(mean(len(scene.captions[0].text.split()) for scene in scenes))
    ours = _rate(lambda batch: asyncio.run(_describe(inference, batch)), [files])

    batches = [files[start : start + size] for start in range(0, len(files), size)]
    place = torch.device(engine.device), torch.float if engine.device == "cpu" else torch.half
    for work, name, step in [
        ("Indexing, target 2x", "transformers loop, embedding only,", _siglip(backbone, *place)),
        ("Captions, target 5x", f"BLIP base, random weights, {words} tokens,", _blip(words, *place)),
    ]:
        with torch.inference_mode():
            step(batches[0])
            yield Line(work, "photos/s", ours, {name: _rate(step, batches)})


async def _describe(inference: Inference, files: Sequence[bytes]) -> list[Scene]:
    window = asyncio.Semaphore(inference.window)

    async def describe(data: bytes) -> Scene:
        async with window:
            return await inference.describe(data, USUAL_CAPTION, Priority.BULK)

    return await asyncio.gather(*map(describe, files))


def _rate(step: Step, batches: Sequence[Sequence[bytes]]) -> float:
    start = time.perf_counter()
    for batch in batches:
        step(batch)
    return sum(map(len, batches)) / (time.perf_counter() - start)


def _siglip(backbone: Path, device: torch.device, dtype: torch.dtype) -> Step:
    tower = transformers.SiglipVisionModel.from_pretrained(backbone, dtype=dtype).to(device).eval()
    processor = transformers.SiglipImageProcessorPil()
    return lambda files: tower(_pixels(processor, files).to(device, dtype)).pooler_output.cpu()


def _blip(words: int, device: torch.device, dtype: torch.dtype) -> Step:
    """Made to write `words` tokens with beam 3, so it compares time only."""
    config = transformers.BlipConfig(text_config={"num_attention_heads": 12})
    model = transformers.BlipForConditionalGeneration(config).to(device, dtype).eval()
    processor = transformers.BlipImageProcessorPil()
    return lambda files: model.generate(
        _pixels(processor, files).to(device, dtype), num_beams=3, min_new_tokens=words, max_new_tokens=words
    ).cpu()


def _pixels(processor: Any, files: Sequence[bytes]) -> torch.Tensor:
    images = [Image.open(io.BytesIO(data)).convert("RGB") for data in files]
    return processor(images, return_tensors="pt").pixel_values
