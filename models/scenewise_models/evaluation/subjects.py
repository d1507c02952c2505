"""Pictures of one subject each, and how often a caption names that subject."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scenewise_models.data.photos import read_json
from scenewise_models.errors import InputError
from scenewise_models.results import Scene

SUBJECTS_FILE = "subjects.jsonl"


class Subject(NamedTuple):
    path: Path
    names: list[str]
    kinds: list[str]
    """Its broader names."""


def read_subjects(folder: Path) -> list[Subject]:
    try:
        rows = read_json(folder / SUBJECTS_FILE, lines=True)
        return [Subject(folder / row["file_name"], row["names"], row["kinds"]) for row in rows]
    except (KeyError, TypeError):
        raise InputError(
            f"Each line of {folder / SUBJECTS_FILE} needs a file_name, names and kinds."
        ) from None


def holds_any(text: str, names: Sequence[str]) -> bool:
    """A name counts as whole words, in any case, with or without "s" or "es"."""
    return any(re.search(rf"\b{re.escape(name)}(e?s)?\b", text, re.IGNORECASE) for name in names)


def naming_figures(subjects: Sequence[Subject], scenes: Sequence[Scene]) -> dict[str, dict[str, float]]:
    """Returns percentages for the captions, and for the tags."""

    def rates(texts: list[str]) -> dict[str, float]:
        pairs = list(zip(texts, subjects, strict=True))
        return {
            "exactly": 100 * fmean(holds_any(text, one.names) for text, one in pairs),
            "or_by_kind": 100 * fmean(holds_any(text, one.names + one.kinds) for text, one in pairs),
        }

    return {
        "captions": rates([scene.captions[0].text for scene in scenes]),
        "tags": rates([", ".join(tag.name for tag in scene.tags) for scene in scenes]),
    }
