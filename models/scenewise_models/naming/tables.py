"""A names folder: the lexicon, the kinds of picture, and what `scenewise train` computed for them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from scenewise_models.errors import SetupError
from scenewise_models.naming.lexicon import SHIPPED_NAMES, Lexicon, Name, read_outline

Floats = NDArray[np.float32]
TABLES_FILE, KINDS_FILE = "naming.safetensors", "kinds.txt"


def names_folder(weights: Path) -> Path:
    """Only `scenewise train` writes one. Fine-tuned weights use the shipped names."""
    return weights / "names" if (weights / "names").is_dir() else SHIPPED_NAMES


def copy_names(weights: Path, target: Path) -> None:
    """Gives the weights folder `target` the names that `weights` uses."""
    if names_folder(weights) != SHIPPED_NAMES:
        shutil.copytree(names_folder(weights), target / "names")


def prompt(name: Name) -> str:
    return f"a photo of {name.phrase}."


def unit(vectors: NDArray) -> Floats:
    return (vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9)).astype(np.float32, copy=False)


def dot(rows: NDArray, vector: NDArray) -> Floats:
    """`@` would wake BLAS's threads, which then spin on the cores that the models need."""
    return np.vecdot(rows, vector)


def quantised(centred: NDArray) -> tuple[NDArray[np.int8], Floats]:
    scales = np.abs(centred).max(1) / 127
    return np.rint(centred / scales[:, None]).astype(np.int8), scales.astype(np.float32)


@dataclass(frozen=True)
class NameTables:
    lexicon: Lexicon
    kinds: Sequence[Name]
    integers: NDArray[np.int8]
    """Row n, times `scales[n]`, is the backbone's unit vector of name n less `mean_name`."""
    scales: Floats
    mean_name: Floats
    mean_picture: Floats
    mentions: Floats
    """How often the training captions say each name."""
    kind_vectors: Floats
    """One row for each wording under a kind, centred."""
    kind_bars: Floats
    """By how much each kind must outscore "photo". Almost no training photo reaches it."""
    familiar: Floats
    """Unit cluster centres of the centred training photos."""

    @classmethod
    def load(cls, folder: Path) -> "NameTables":
        try:
            stored = load_file(folder / TABLES_FILE)
            lexicon, kinds = Lexicon.load(folder), read_kinds(folder)
        except (OSError, SafetensorError) as error:
            raise SetupError(f"Cannot read the names in {folder}: {error}") from error
        if len(stored["integers"]) != len(lexicon):
            raise SetupError(f"The lexicon in {folder} has changed. Put names of your own in a --names file.")
        integers = stored.pop("integers")
        floats = {name: one.astype(np.float32) for name, one in stored.items() if "." not in name}
        return cls(lexicon, kinds, integers, **floats)

    def vectors(self, names: NDArray | Sequence[int]) -> Floats:
        """Returns the centred vectors of these names."""
        return self.integers[names].astype(np.float32) * self.scales[names][..., None]

    def with_names(self, names: Sequence[Name], pooled: NDArray) -> "NameTables":
        """Appends a user's names. `pooled` holds the backbone's vectors of their prompts."""
        integers, scales = quantised(unit(pooled) - self.mean_name)
        return replace(
            self,
            lexicon=Lexicon([*self.lexicon.names, *names]),
            integers=np.concatenate([self.integers, integers]),
            scales=np.concatenate([self.scales, scales]),
            mentions=np.pad(self.mentions, (0, len(names))),
        )


def read_kinds(folder: Path) -> list[Name]:
    return read_outline((folder / KINDS_FILE).read_text("utf-8").splitlines(), "kinds", 0)
