"""Tells photos from product shots, graphics and artworks, by the backbone's vectors of their descriptions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenewise_models.naming.lexicon import Name
from scenewise_models.naming.tables import Floats, NameTables, dot

Pixels = NDArray[np.uint8]
_SHARPNESS = 100.0
_LIKELY_SHARE = 0.55
_PLAIN, _PLAIN_RANGE = "plain background", 8
_FAMILIARITIES, _PHOTO_BONUSES = (0.35, 0.5), (-0.3, 1.5)
"""A picture that is like the training photos is probably a photo, even of a child with a painting."""
_FLATNESSES, _FLAT_BONUSES, _NOT_FLAT = (0.12, 0.3), (-1.5, 0.5), ("photo", "product", "painting")
"""The other kinds mostly have large areas of one colour, which a photo of a syringe or an envelope lacks."""
_BACKDROP_RANGE, _BACKDROP_SHARES, _PRODUCT_BONUSES = 24, (0.25, 0.5), (-1.5, 0.0)
"""A product shot has a backdrop all round it, which a balloon between sky and cloud lacks."""


class FoundKind(NamedTuple):
    kind: Name
    finest: Name
    """A sort of that kind, such as "pie chart", where one is likely. Otherwise it is the kind itself."""
    probability: float
    """The estimated chance that `finest` is right."""


def wordings(kinds: list[Name]) -> list[tuple[int, str]]:
    """Returns each wording that is scored, with the number of the entry that it belongs to."""
    return [
        (number, wording)
        for number, entry in enumerate(kinds)
        for wording in (entry.text, *entry.synonyms)
        if entry.parent >= 0
    ]


def _flatness(pixels: Pixels) -> float:
    """Returns the share of the pixels that have one of the three commonest colours."""
    red, green, blue = (pixels[::3, ::3, channel].astype(np.uint16) >> 3 for channel in range(3))
    counts = np.unique_counts(red << 10 | green << 5 | blue).counts
    return np.sort(counts)[-3:].sum() / red.size


def _backdrop_share(pixels: Pixels) -> float:
    """Returns the share of the picture's border that has one colour."""
    border = np.concatenate([pixels[2, ::4], pixels[-3, ::4], pixels[::4, 2], pixels[::4, -3]])
    return float(np.mean(np.abs(border - np.median(border, 0)).max(1) <= _BACKDROP_RANGE))


def _is_plain(pixels: Pixels) -> bool:
    """Tells a picture of one colour, such as a pocket shot, which the backbone takes for a blackboard."""
    parts = pixels[::16], pixels  # A few rows settle it for nearly every picture.
    return all(np.ptp(part[..., channel]) <= _PLAIN_RANGE for part in parts for channel in range(3))


class KindClassifier:
    def __init__(self, tables: NameTables) -> None:
        self._tables, self._entries = tables, list(tables.kinds)
        self._entry_of = np.array([number for number, _ in wordings(self._entries)])
        self._parents = np.array([entry.parent for entry in self._entries])
        self._kinds = np.flatnonzero(self._parents < 0)
        self._plain = next((entry for entry in self._entries if entry.text == _PLAIN), None)
        self._are_flat = [self._entries[kind].text not in _NOT_FLAT for kind in self._kinds]
        self._is_product = [self._entries[kind].text == "product" for kind in self._kinds]

    def scores(self, picture: Floats) -> tuple[NDArray, NDArray]:
        """Returns each kind's logit against "photo", and each entry's unnormalised probability."""
        weights = np.exp(_SHARPNESS * dot(self._tables.kind_vectors, picture - self._tables.mean_picture))
        entries = np.bincount(self._entry_of, weights)
        logits = np.log(np.bincount(self._parents[self._entry_of], weights)[self._kinds])
        return logits - logits[0], entries

    def classify(self, picture: Floats, familiarity: float, pixels: Pixels | None) -> FoundKind:
        if self._plain and pixels is not None and _is_plain(pixels):
            return FoundKind(self._entries[self._plain.parent], self._plain, 1.0)
        logits, entries = self.scores(picture)
        logits[0] += np.interp(familiarity, _FAMILIARITIES, _PHOTO_BONUSES)
        if pixels is not None:
            logits[self._are_flat] += np.interp(_flatness(pixels), _FLATNESSES, _FLAT_BONUSES)
            logits[self._is_product] += np.interp(_backdrop_share(pixels), _BACKDROP_SHARES, _PRODUCT_BONUSES)
        odds = np.exp(logits - self._tables.kind_bars)
        kind, probability = self._kinds[odds.argmax()], float(odds.max() / odds.sum())
        shares = entries * (self._parents == kind)
        finest, share = self._entries[shares.argmax()], float(shares.max() / shares.sum())
        if finest.is_group or share < _LIKELY_SHARE:
            return FoundKind(self._entries[kind], self._entries[kind], probability)
        return FoundKind(self._entries[kind], finest, probability * share**0.5)
