"""A captioned photo, and the reading of the files that describe it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scenewise_models.errors import InputError

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2 as fractions of the picture."""


@dataclass(frozen=True)
class Photo:
    id: int
    path: Path | None
    """None where only the captions and boxes are known."""
    captions: list[str]
    objects: list[tuple[str, Box]] = field(default_factory=list)


def captions_of(photos: Iterable[Photo]) -> list[str]:
    return [caption for photo in photos for caption in photo.captions]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error


def read_json(path: Path, *, lines: bool = False) -> Any:
    text = read_text(path)
    try:
        return [json.loads(line) for line in text.split("\n") if line.strip()] if lines else json.loads(text)
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
