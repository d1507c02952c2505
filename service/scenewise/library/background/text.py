"""The work of reading the text in stored photos."""

from collections.abc import Callable
from functools import partial

from scenewise.domain.photos import Photo, TextState
from scenewise.library.background.backlog import Work
from scenewise.pipeline.inference import Inference
from scenewise.storage.sql.text_queue import TextQueue
from scenewise_models.reading.quoting import is_about_text
from scenewise_models.reading.sizes import reading_side
from scenewise_models.results import Reading


def text_work(inference: Inference, queue: Callable[[str], TextQueue]) -> Work[tuple[Reading, TextState]]:
    return Work("text", queue, partial(read_text, inference), inference.engine.workers)


async def read_text(inference: Inference, photo: Photo, data: bytes) -> tuple[Reading, TextState]:
    caption, kind = photo.model_caption or photo.caption, photo.kind
    if photo.text_state == "unchecked":
        scene = await inference.analyse_in_background(await inference.decode_in_background(data))
        if not scene.shows_text:
            return Reading(), "done"
        caption, kind = scene.captions[0].text, scene.kind
    reading, side = await inference.read_in_background(data, not is_about_text(caption, kind))
    return reading, "preview" if side < 0.9 * reading_side((photo.width, photo.height)) else "done"
