"""What a weights folder says about itself: its names, and the settings chosen on validation data."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import scenewise_weights
from scenewise_models.errors import SetupError

FORMAT = 3
SHIPPED_WEIGHTS = Path(scenewise_weights.__file__).parent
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
    agreement_weight: float
    """Finished captions are ranked by log P / length ** length_power, plus this times their agreement."""
    name_nodes: int
    """How many of a picture's names the decoders can copy."""
    claim_weights: list[list[float]]
    """For a caption's first phrase and for its later ones, a weight for each of the `PhraseFeatures`."""
    phrase_bar: float
    """A caption stops before a phrase whose chance of being true is below this."""
    house_style: bool
    """Fine-tuned weights follow their user's captions, which are never shortened or replaced by a kind."""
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
        if fields.get("format") == 2:  # Its decoders copy no names, and work as they did.
            shipped = cls.load(SHIPPED_WEIGHTS)
            fields = (
                asdict(shipped)
                | fields
                | {"agreement_weight": 2.0, "name_nodes": 0, "house_style": True, "format": FORMAT}
            )
        if fields.get("format") != FORMAT:
            raise SetupError(
                f"The weights in {folder} have format {fields.get('format')}; this version reads {FORMAT}. "
                "Upgrade scenewise."
            )
        return cls(**fields)
