"""A split to score, with whichever labels lie beside it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scenewise_models.data.coco import has_split, read_coco, read_instances
from scenewise_models.data.image_folder import caption_file, read_image_folder
from scenewise_models.data.photos import Photo
from scenewise_models.data.relations import LabelledScene, read_relations
from scenewise_models.errors import InputError
from scenewise_models.evaluation.queries import Query, read_queries
from scenewise_models.evaluation.subjects import SUBJECTS_FILE, Subject, read_subjects


@dataclass(frozen=True)
class Split:
    photos: list[Photo]
    instances: dict[str, Any] | None
    """COCO's instances file; an image folder has none."""
    vcoco: list[LabelledScene]
    queries: list[Query] = field(default_factory=list)
    subjects: list[Subject] = field(default_factory=list)
    """Where a split has these, each photo's one caption is its subject's name."""


def read_split(data: Path, name: str, limit: int | None, queries: Path | None = None) -> Split:
    """`data/name` is an image folder, a folder of subjects, or a COCO split with `annotations` beside it."""
    folder, vcoco = data / name, data / "relations" / "vcoco.jsonl"
    if has_split(folder.parent, folder.name):
        split = Split(
            [photo for photo in read_coco(folder.parent, folder.name) if photo.path][:limit],
            read_instances(folder.parent, folder.name),
            read_relations(vcoco) if vcoco.is_file() else [],
        )
    elif (folder / SUBJECTS_FILE).is_file():
        subjects = read_subjects(folder)[:limit]
        photos = [Photo(number, one.path, one.names[:1]) for number, one in enumerate(subjects)]
        split = Split(photos, None, [], subjects=subjects)
    elif caption_file(folder):
        split = Split(read_image_folder(folder)[:limit], None, [])
    else:
        raise InputError(
            f"{folder} is not a split: it needs a caption file inside it, or beside it "
            f"annotations/captions_{folder.name}.json or a Karpathy split file."
        )
    if not split.photos:
        raise InputError(f"{folder} has no captioned photos.")
    return replace(split, queries=read_queries(queries, split.photos)) if queries else split
