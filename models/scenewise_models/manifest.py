"""What a weights folder says about itself: its names, and the settings chosen on validation data."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from scenewise_models.errors import SetupError

FORMAT = 2
FILE_NAME = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    classes: list[str]
    """The detector's names. A region's label indexes them; the whole picture's is `len(classes)`."""
    other_names: list[str]
    """Names that only the relation classifier knows; their labels follow the whole picture's."""
    predicates: list[str]
    """Edge label k, from 1, is `predicates[k - 1]`."""
    words: list[str]
    object_floor: float
    """The least score at which a region is listed as an object."""
    alpha: float
    length_power: float
    search_floor: float
    recipe: dict[str, Any]
    """The training settings, for the record."""
    format: int = FORMAT

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(json.dumps(asdict(self), ensure_ascii=False) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        try:
            fields = json.loads((folder / FILE_NAME).read_bytes())
        except (OSError, ValueError) as error:
            raise SetupError(
                f"{folder} is not a weights folder written by `scenewise train`: {error}"
            ) from error
        if fields.get("format") != FORMAT:
            raise SetupError(
                f"The weights in {folder} have format {fields.get('format')}; this version reads {FORMAT}. "
                "Train or fine-tune them again with this version."
            )
        return cls(**fields)
