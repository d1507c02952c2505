"""Move collections to the present models, from their previews. Run it again to resume."""

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from scenewise.errors import InvalidRequest
from scenewise.inference import engine_options
from scenewise.server import open_database
from scenewise.settings import Settings
from scenewise.storage.model_change import ModelChange, Outdated
from scenewise.storage.rows import chosen_owners
from scenewise_models.engine import Engine
from scenewise_models.errors import InputError
from scenewise_models.pictures.decoding import Picture, decode
from scenewise_models.results import Scene


def run(flags: argparse.Namespace, settings: Settings) -> None:
    with closing(open_database(settings, exclusive=False)) as database:
        with database.reading() as connection:
            owners = chosen_owners(connection, flags.collections)
        engine = Engine(engine_options(settings))
        for owner in owners:
            count = _move(ModelChange(database, owner.name, engine.search_id, engine.caption_id), engine)
            print(f"{owner.name} is up to date. Photos redone: {count:,}", file=sys.stderr)


def _move(change: ModelChange, engine: Engine) -> int:
    done, size = 0, engine.batch_size
    progress = tqdm(total=change.remaining(), unit="photo", disable=None, leave=False)
    with progress, ThreadPoolExecutor(engine.workers) as workers:
        for outdated in change.steps(8 * engine.workers * size):
            batches = [outdated[start : start + size] for start in range(0, len(outdated), size)]
            looked = workers.map(partial(_look, engine), batches)
            change.save(outdated, [scene for scenes in looked for scene in scenes])
            done += len(outdated)
            progress.update(len(outdated))
    return done


def _look(engine: Engine, batch: Sequence[Outdated]) -> list[Scene]:
    pictures = [_picture(outdated) for outdated in batch]
    if any(outdated.needs_caption for outdated in batch):
        return engine.analyse(pictures)
    return engine.analyse(pictures, None)


def _picture(outdated: Outdated) -> Picture:
    try:  # With the original's size, boxes come out in the original's pixels.
        return replace(decode(outdated.preview), width=outdated.width, height=outdated.height)
    except InputError as error:
        raise InvalidRequest(
            f"The preview of '{outdated.id}' is damaged. Delete that photo, then run this again."
        ) from error
