"""The data that a training run reads."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from scenewise_models.captioning.people import SENSITIVE_WORDS
from scenewise_models.captioning.vocabulary import split_words
from scenewise_models.data.coco import class_names, has_split, read_coco, read_instances
from scenewise_models.data.image_folder import read_image_folder
from scenewise_models.data.photos import Photo, read_text
from scenewise_models.data.relations import LabelledScene, read_relations
from scenewise_models.data.visual_genome import read_visual_genome
from scenewise_models.errors import InputError
from scenewise_models.training.core.workspace import stage_key

_WHOLE_PICTURE = "<picture>"
_VISUAL_GENOME = "relationships.json"
_STARTS_AS_A_CAPTION = re.compile(r"(an?|two|three|four|several|some|many) ", re.IGNORECASE)
_RARITY_OF_A_CAPTION = 10
"""A caption is worth as much as an object that one photo in this many shows."""


class GradedCaption(NamedTuple):
    path: Path
    phrases: list[str]
    true: int
    """How many of the phrases, from the first, are true of the picture."""


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    train: list[Photo]
    photoless: list[Photo]
    sentences: list[str]
    """Captions with neither a photo nor boxes."""
    val: list[Photo]
    other_val: list[list[Photo]]
    """Photos from other domains, on which search must not get worse. Nothing is fitted to them."""
    relations: dict[str, list[LabelledScene]]
    graded: list[GradedCaption]

    @classmethod
    def read(
        cls, data: Path, leave_out: list[str], validate_on: list[Path], photos: int | None, limit: int | None
    ) -> "Corpus":
        coco = data / "coco"
        sets = {path.stem: path for path in sorted((data / "relations").glob("*.jsonl"))}
        if (genome := data / "relations" / _VISUAL_GENOME).exists():
            sets["visual-genome"] = genome
        texts = {path.stem: path for path in sorted((data / "open" / "sentences").glob("*.txt"))}
        if unknown := set(leave_out) - {*sets, *texts, "photoless"}:
            choices = ", ".join(["photoless", *sets, *texts])
            raise InputError(f"Cannot leave out {', '.join(sorted(unknown))}: choose from {choices}.")
        instances = read_instances(coco, "train")
        train, val = _most_useful(read_coco(coco, "train"), photos)[:limit], read_coco(coco, "val")[:limit]
        has_photoless = "photoless" not in leave_out and has_split(coco, "photoless")
        photoless = read_coco(coco, "photoless")[:limit] if has_photoless else []

        def scenes(path: Path) -> list[LabelledScene]:
            if path.name == _VISUAL_GENOME:
                return read_visual_genome(path, {photo.id for photo in train + photoless})
            return _training_rows(read_relations(path))

        relations = {name: scenes(path)[:limit] for name, path in sets.items() if name not in leave_out}
        if not (instances and train and val and relations):
            raise InputError(
                f"Training needs train and val photos with boxes in {coco}, and a set in {data}/relations."
            )
        other_val = [read_image_folder(folder)[:limit] for folder in validate_on]
        lines = [
            line
            for name, path in texts.items()
            if name not in leave_out
            for line in read_text(path).splitlines()[:limit]
        ]
        sentences = [
            line.strip() for line in lines if _STARTS_AS_A_CAPTION.match(line) and _is_fit_to_learn(line)
        ]
        return cls(
            class_names(instances),
            _cleaned(train),
            _cleaned(photoless),
            sentences,
            val,
            other_val,
            relations,
            _graded_captions(data),
        )

    @property
    def other_names(self) -> list[str]:
        named = {name for scenes in self.relations.values() for scene in scenes for name, _ in scene.objects}
        return sorted(named - set(self.classes))

    @property
    def names(self) -> list[str]:
        """The relation classifier's labels index these names."""
        return [*self.classes, _WHOLE_PICTURE, *self.other_names]


def _graded_captions(data: Path) -> list[GradedCaption]:
    """Returns those whose pictures the data folder has."""
    rows = (line.split("\t") for line in read_text(Path(__file__).with_name("graded.tsv")).splitlines())
    graded = [GradedCaption(data / path, caption.split(" | "), int(true)) for path, caption, true in rows]
    return [one for one in graded if one.path.exists()]


def _is_fit_to_learn(caption: str) -> bool:
    return SENSITIVE_WORDS.isdisjoint(split_words(caption))


def _cleaned(photos: list[Photo]) -> list[Photo]:
    """Drops the captions that are unfit to learn. Their photos still teach the detector."""
    return [replace(photo, captions=list(filter(_is_fit_to_learn, photo.captions))) for photo in photos]


def _most_useful(photos: list[Photo], count: int | None) -> list[Photo]:
    """Returns the photos with the rarest objects and the most captions."""
    showing = Counter(name for photo in photos for name in {name for name, _ in photo.objects})

    def use(photo: Photo) -> float:
        rarity = sum(len(photos) / showing[name] for name in sorted({name for name, _ in photo.objects}))
        return rarity + _RARITY_OF_A_CAPTION * len(photo.captions)

    return sorted(photos, key=use, reverse=True)[:count] if count else photos


def _training_rows(scenes: list[LabelledScene]) -> list[LabelledScene]:
    """Drops the test rows. A set that has nothing else is used whole, and is then never reported on."""
    return [scene for scene in scenes if scene.split != "test"] or scenes


def photos_key(photos: Sequence[Photo]) -> str:
    """The key changes with the photos and their boxes, but not with their captions or their folder."""
    files = [(one.path.name, one.path.stat().st_size) for one in photos if one.path and one.path.exists()]
    return stage_key(files, [(one.id, one.objects) for one in photos])
