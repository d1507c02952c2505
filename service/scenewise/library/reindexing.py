"""Reindexing moves collections to the present models, by running those on the stored previews."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from scenewise.errors import InvalidRequest
from scenewise.storage.sql import collection_rows
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.model_change import ModelChange, OutdatedPhoto
from scenewise_models.engine import Engine
from scenewise_models.errors import InputError
from scenewise_models.options import EngineOptions
from scenewise_models.pictures.decoding import Picture, decode
from scenewise_models.results import USUAL_CAPTION, Scene


def reindex(database: Database, names: Sequence[str], options: EngineOptions) -> Iterator[tuple[str, int]]:
    """Move the named collections, or all. Yield each one's name and the number of photos that were redone."""
    with database.reading() as connection:
        chosen = [collection.name for collection in collection_rows.choose(connection, names)]
    engine = Engine(options)
    for name in chosen:
        yield name, _move(ModelChange(database, name, engine.search_id, engine.caption_id), engine)


def _move(change: ModelChange, engine: Engine) -> int:
    done, size = 0, engine.batch_size
    progress = tqdm(total=change.remaining(), unit="photo", disable=None, leave=False)
    with progress, ThreadPoolExecutor(engine.workers) as workers:
        for step in change.steps(8 * engine.workers * size):
            batches = [step[start : start + size] for start in range(0, len(step), size)]
            analysed = workers.map(partial(_analyse, engine), batches)
            change.save(step, [scene for scenes in analysed for scene in scenes])
            done += len(step)
            progress.update(len(step))
    return done


def _analyse(engine: Engine, batch: Sequence[OutdatedPhoto]) -> list[Scene]:
    caption = USUAL_CAPTION if any(photo.needs_caption for photo in batch) else None
    return engine.analyse(list(map(_decode_preview, batch)), caption)


def _decode_preview(photo: OutdatedPhoto) -> Picture:
    try:  # The picture is given the original's size, so that its boxes come out in the original's pixels.
        return replace(decode(photo.preview), width=photo.width, height=photo.height)
    except InputError as error:
        message = f"The preview of '{photo.id}' is damaged. Delete that photo, then run this again."
        raise InvalidRequest(message) from error
