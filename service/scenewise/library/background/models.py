"""The work of moving stored photos to the present models."""

from collections.abc import Callable
from dataclasses import replace

from scenewise.domain.files import escape_path
from scenewise.domain.photos import Photo
from scenewise.library.background.backlog import Work
from scenewise.pipeline.inference import Inference
from scenewise.storage.sql.caption_models import CaptionModel
from scenewise.storage.sql.model_change import ModelChange
from scenewise_models.engine import Engine
from scenewise_models.options import EngineOptions
from scenewise_models.results import Scene


def caption_model(engine: Engine, options: EngineOptions) -> CaptionModel:
    weights = escape_path(str(options.weights.resolve())) if options.weights else ""
    names_saved = options.names.stat().st_mtime if options.names else None
    return CaptionModel(engine.caption_id, weights, names_saved, engine.quotes)


def model_work(inference: Inference, queue: Callable[[str], ModelChange]) -> Work[Scene]:
    async def analyse(photo: Photo, data: bytes) -> Scene:
        picture = await inference.decode_in_background(data)
        # A preview is given the original's size, so that its boxes come out in the original's pixels.
        return await inference.analyse_in_background(replace(picture, width=photo.width, height=photo.height))

    return Work("models", queue, analyse, inference.max_in_flight)
