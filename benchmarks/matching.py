"""Measure how well a search tells real matches from none, on a COCO split. Nothing here is timed.

A thing is absent from a collection if no caption or box of its photos has it, and present if both a caption
and a box of one photo do. A hit is right if either has it.
"""

import asyncio
import random
import string
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import click

from benchmarks.synthetic import record
from scenewise.cli.flags import with_settings
from scenewise.domain.english import forms, key_words
from scenewise.domain.photos import Description, NewPhoto
from scenewise.domain.queries import SearchOptions, Term
from scenewise.library.local import LocalLibrary
from scenewise.settings import PipelineSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.captioning.mentions import Mentions
from scenewise_models.data.photos import Photo
from scenewise_models.evaluation.outputs import run_models
from scenewise_models.evaluation.splits import read_split

_THINGS = """
    volcano, castle, piano, drum kit, submarine, bulldozer, windmill, igloo, palm tree, tulip, pumpkin,
    watermelon, lobster, pancakes, funeral, fireworks, lightning, northern lights, desert, canyon, shark,
    whale, jellyfish, turtle, frog, lizard, butterfly, snail, tiger, fox, rabbit, hedgehog, gorilla,
    kangaroo, pig, hamster, eagle, peacock, swan, dragon, robot, santa claus, christmas tree, campfire,
    roller coaster, carousel, jigsaw puzzle, playing cards, receipt, map, sheet music, banknote, telescope,
    sewing machine, lawn mower, wheelbarrow, golf, basketball, ballet, scuba diving, archery, marathon,
    hammock, treadmill, statue of liberty, mosque, vineyard, solar panels, sauna, ambulance, lipstick, high
    heels, galaxy, tank, crown, trumpet, aquarium, sandcastle, gingerbread house, wheelchair
"""
THINGS = [" ".join(thing.split()) for thing in _THINGS.split(",")]
"""The rule's numbers were chosen with other things."""
WITHOUT = {"street": "car", "beach": "person", "kitchen": "person", "snow": "person", "road": "bus"}
WITHOUT |= {"desk": "laptop", "bathroom": "toilet", "living room": "tv", "table": "pizza", "field": "cow"}
SMALL, NONSENSE, DESCRIPTIONS = 150, 40, 300
Figures = dict[str, list[float]]


@click.command(help=__doc__)
@click.option("--data", type=Path, required=True, help="the folder that holds coco/")
@click.option("--split", "name", default="coco/test", show_default=True)
@with_settings(PipelineSettings)
def main(settings: PipelineSettings, data: Path, name: str) -> None:
    split = read_split(data, name, None)
    uncaptioned = replace(split, photos=[replace(photo, captions=[]) for photo in split.photos])
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder))) as database:
        library = LocalLibrary(settings, store := Store(database))
        engine = library.inference.engine
        stored = [
            NewPhoto(replace(record(n), **vars(Description.of(scene))), scene.vector, b"")
            for n, scene in enumerate(run_models(uncaptioned, engine, settings).scenes)
        ]

        async def measure() -> None:
            for size in (SMALL, len(stored)):
                figures: Figures = defaultdict(list)
                for start in range(0, len(stored) - size + 1, size):
                    part = stored[start : start + size]
                    store.put(collection := f"{size}-{start}", engine.search_id, part)
                    photos = {new.photo.id: split.photos[int(new.photo.id)] for new in part}
                    await _ask(library, collection, photos, engine.heads.manifest.classes, figures)
                for figure, values in figures.items():
                    print(f"{size:>5} photos  {figure:<55}{100 * fmean(values):5.1f}% of {len(values)}")

        asyncio.run(measure())


async def _ask(
    library: LocalLibrary, collection: str, photos: dict[str, Photo], classes: list[str], figures: Figures
) -> None:
    async def hits(text: str, *without: str) -> list[str]:
        found = await library.search(collection, [Term(text)], SearchOptions(1000, without=without))
        return [hit.id for hit in found.results]

    mentions, letters = Mentions(classes), random.Random(0)
    true = {name: mentions.true_of(photo) for name, photo in photos.items()}
    said = {word for photo in photos.values() for word in key_words(" ".join(photo.captions))}
    absent = [
        thing for thing in THINGS if not all(said.intersection(forms(word)) for word in key_words(thing))
    ]
    for thing in absent + [thing for thing in classes if not any(thing in one for one in true.values())]:
        figures["absent things that find nothing"].append(not await hits(thing))
    for _ in range(NONSENSE):
        nonsense = "".join(letters.choices(string.ascii_lowercase, k=letters.randint(4, 9)))
        figures["nonsense that finds nothing"].append(not await hits(nonsense))

    for thing in classes:
        if right := {name for name, photo in photos.items() if _plainly_shows(photo, thing, mentions)}:
            found = await hits(thing)
            figures["present things that find something"].append(bool(found))
            figures["hits for one word that show it"] += [thing in true[name] for name in found]
            figures["photos of a thing that are among its hits"] += [name in found for name in right]
    for name, photo in list(photos.items())[:DESCRIPTIONS]:
        found = await hits(photo.captions[0])
        figures["true descriptions that find something"].append(bool(found))
        figures["true descriptions that find their photo"].append(name in found)
    for scene, thing in WITHOUT.items():
        before, after = await hits(scene), await hits(scene, thing)
        figures["hits for a scene that have a thing"] += [thing in true[name] for name in before]
        figures["the same, with `not` that thing"] += [thing in true[name] for name in after]
        figures["hits without it that `not` keeps"] += [
            name in after for name in before if thing not in true[name]
        ]


def _plainly_shows(photo: Photo, thing: str, mentions: Mentions) -> bool:
    return thing in dict(photo.objects) and any(thing in mentions(caption) for caption in photo.captions)


if __name__ == "__main__":
    main()
