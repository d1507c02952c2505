"""A detailed caption through HTTP, against the same SmolVLM in a transformers loop."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean, median

import torch
import transformers
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.table import Line
from benchmarks.timing import CLIENTS, batched_rate, latencies, meanwhile, rate, timed
from scenewise_models.detailed.source import SMOLVLM

ONE_TILE = {"do_image_splitting": False, "size": {"longest_edge": 512}}
REQUEST = "Write a short caption for this image."


class SmolVlmLoop:
    """It decodes greedily. `processing` replaces the processor's defaults, which cut up to 17 tiles."""

    def __init__(self, dtype: torch.dtype) -> None:
        source = {"pretrained_model_name_or_path": SMOLVLM.repository, "revision": SMOLVLM.revision}
        self._processor = transformers.AutoProcessor.from_pretrained(**source)
        self._model = transformers.AutoModelForImageTextToText.from_pretrained(**source, dtype=dtype)
        asked = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": REQUEST}]}]
        self._prompt = self._processor.apply_chat_template(asked, add_generation_prompt=True)

    @torch.inference_mode()
    def captions(self, photos: Sequence[bytes], processing: dict = ONE_TILE) -> list[str]:
        images = [[Image.open(io.BytesIO(photo)).convert("RGB")] for photo in photos]
        inputs = self._processor(
            text=[self._prompt] * len(photos), images=images, return_tensors="pt", **processing
        )
        written = self._model.generate(**inputs, max_new_tokens=40)[:, inputs.input_ids.shape[1] :]
        return self._processor.batch_decode(written, skip_special_tokens=True)


def detailed(bench: Bench) -> Iterator[Line]:
    ours, (warm_up, *photos) = bench.ours, bench.workload.web_jpegs(1 + bench.count(16))
    write, alone = partial(ours.caption, style="detailed"), [[photo] for photo in photos]
    before = ours.process.memory_info().rss
    write(warm_up)
    times, captions = timed(write, photos)
    loops = {"fp32": SmolVlmLoop(torch.float32), "bf16": SmolVlmLoop(torch.bfloat16)}
    for loop in loops.values():
        loop.captions([warm_up])
    precision = min(loops, key=lambda name: sum(latencies(loops[name].captions, alone[:2])))
    loop, name = loops[precision], f"transformers, one tile, {precision},"
    peer_times, peer_captions = timed(loop.captions, alone)
    words = [
        mean(len(text.split()) for text in texts) for texts in (captions, [one for (one,) in peer_captions])
    ]
    work = "One detailed caption, of {:.0f} words against {:.0f}, mean".format(*words)
    yield Line(work, "ms", mean(times), {name: mean(peer_times)})

    by_default = latencies(partial(loops["bf16"].captions, processing={}), alone[:2])
    yield Line("The first two of those", "ms", mean(times[:2]), {"transformers' defaults": mean(by_default)})
    in_batches = {f"{name} batches of {CLIENTS},": batched_rate(loop.captions, photos)}
    yield Line("Detailed captions, 8 clients", "captions/s", rate(write, photos), in_batches)
    yield Line("Memory that detailed captions add", "MB", (ours.process.memory_info().rss - before) / 1e6)

    idle = median(latencies(ours.caption, photos))
    with meanwhile(lambda: rate(write, photos[:4])):
        busy = median(latencies(ours.caption, photos))
    yield Line("A quick caption during detailed ones, p50", "ms", busy, {"idle": idle})
