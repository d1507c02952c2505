"""The names that were found in a picture, as the arrays that the decoders' graphs read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.naming.namer import MOST_NAMES, FoundName
from scenewise_models.naming.tables import NameTables, unit
from scenewise_models.runtime.graphs import Array

NAME_FEATURES = 4


class NameNodes(NamedTuple):
    name_vectors: Array  # [B, K, BACKBONE_WIDTH], centred and of unit length
    name_features: (
        Array  # [B, K, NAME_FEATURES]: presence, share, whether it is first, whether it is countable
    )
    name_labels: Array  # [B, K]: the detector's class that it is a kind of, or -1

    @property
    def present(self) -> Array:
        return self.name_features[..., 0] > 0


def packed(found: Sequence[Sequence[FoundName]]) -> NDArray[np.float32]:
    """Returns the fields of each FoundName [B, MOST_NAMES, 3]. Padding has a presence of 0."""
    rows = np.zeros((len(found), MOST_NAMES, len(FoundName._fields)), np.float32)
    for row, names in zip(rows, found, strict=True):
        row[: len(names)] = np.reshape(names, (len(names), row.shape[1]))
    return rows


class NodeMaker:
    def __init__(self, tables: NameTables, classes: Sequence[str]) -> None:
        self._tables, self.labels = tables, tables.lexicon.class_labels(classes)
        self._countable = np.array([name.number == "count" for name in tables.lexicon.names])

    def __call__(self, found: NDArray[np.float32]) -> NameNodes:
        """Takes what `packed` returns."""
        names = found[..., 0].astype(np.int64)
        first = np.broadcast_to(np.arange(MOST_NAMES) == 0, names.shape)
        features = np.stack([found[..., 1], found[..., 2], first, self._countable[names]], -1)
        return NameNodes(unit(self._tables.vectors(names)), features, self.labels[names])
