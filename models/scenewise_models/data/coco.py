"""Splits of COCO and Flickr30K.

A root folder is laid out in one of two ways:
- `annotations/{captions,instances}_<split>.json`, with the photos in `<split>/`;
- a Karpathy split file, `dataset_*.json`, beside the photos' folders as they are published. COCO's boxes
  are then in `annotations/instances_{train,val}2014.json`.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

from scenewise_models.data.photos import Box, Photo, read_json

_KARPATHY_SPLITS = {"train": ("train", "restval"), "val": ("val",), "test": ("test",)}
_FLICKR_FOLDER = "flickr30k-images"


def _annotations(root: Path, kind: str, split: str) -> Path:
    return root / "annotations" / f"{kind}_{split}.json"


def _karpathy_file(root: Path) -> Path | None:
    return min(root.glob("dataset_*.json"), default=None)


def has_split(root: Path, split: str) -> bool:
    return (
        split in _KARPATHY_SPLITS if _karpathy_file(root) else _annotations(root, "captions", split).is_file()
    )


def read_instances(root: Path, split: str) -> dict[str, Any] | None:
    """Returns the split's COCO instances file, or None for a Karpathy split with no boxes."""
    if not _karpathy_file(root):
        return read_json(_annotations(root, "instances", split))
    years = ("train2014", "val2014") if split == "train" else ("val2014",)
    if not (root / "annotations").is_dir():
        return None
    files = [read_json(_annotations(root, "instances", year)) for year in years]
    return files[0] | {key: [row for one in files for row in one[key]] for key in ("images", "annotations")}


def class_names(instances: dict[str, Any]) -> list[str]:
    return [category["name"] for category in instances["categories"]]


def read_coco(root: Path, split: str) -> list[Photo]:
    instances = read_instances(root, split)
    objects = _objects(instances) if instances else {}
    listed = _karpathy(file, split) if (file := _karpathy_file(root)) else _official(root, split)
    return [Photo(key, path, texts, objects.get(key, [])) for key, path, texts in listed if texts]


def _official(root: Path, split: str) -> list[tuple[int, Path | None, list[str]]]:
    captioned, captions = read_json(_annotations(root, "captions", split)), defaultdict(list)
    for note in captioned["annotations"]:
        captions[note["image_id"]].append(note["caption"].strip())
    return [
        (one["id"], root / split / one["file_name"] if "file_name" in one else None, captions[one["id"]])
        for one in captioned["images"]
    ]


def _karpathy(file: Path, split: str) -> list[tuple[int, Path | None, list[str]]]:
    """The protocols use five captions a photo, and a few photos have more."""
    return [
        (
            one.get("cocoid", one["imgid"]),
            file.parent / one.get("filepath", _FLICKR_FOLDER) / one["filename"],
            [sentence["raw"].strip() for sentence in one["sentences"][:5]],
        )
        for one in read_json(file)["images"]
        if one["split"] in _KARPATHY_SPLITS[split]
    ]


def _objects(instances: dict[str, Any]) -> dict[int, list[tuple[str, Box]]]:
    names = {category["id"]: category["name"] for category in instances["categories"]}
    sizes = {image["id"]: (image["width"], image["height"]) for image in instances["images"]}
    objects = defaultdict(list)
    for note in instances["annotations"]:
        if not note.get("iscrowd"):
            (x, y, w, h), (width, height) = note["bbox"], sizes[note["image_id"]]
            box = (x / width, y / height, (x + w) / width, (y + h) / height)
            objects[note["image_id"]].append((names[note["category_id"]], box))
    return objects
