"""Two previews show one picture if, once aligned, they differ by no more than an even noise.

Saving a picture again adds noise along all its edges. A blink in a burst, or another digit in a screenshot,
makes one spot differ far more than the other edges do.
"""

from functools import cached_property

import numpy as np
from PIL import Image

from scenewise.domain.dates import are_of_one_burst
from scenewise.domain.duplicates import Relation
from scenewise.storage.duplicates.alignment import SKETCH_SIDE, WHOLE, Box, Cells, cells, refine, slide
from scenewise.storage.likeness import Sight, open_preview

_THUMBNAIL_SIDE, _MIN_CELLS = 40, 8
_ROUGH_SIDES, _FINE_SIDES = (14,), (32, 96)
_MAX_SKETCH_ERROR, _MAX_RMS_ERROR, _MAX_EDGE_NOISE, _MAX_BIAS, _MAX_COLOUR_ERROR = 7, 3.2, 4.5, 1.5, 18
"""These are in levels out of 255. Saving at JPEG quality 30 stays within them."""
_NOISES, _MAX_SPOTS = (0, 0.3, _MAX_EDGE_NOISE), (2, 9, 38)
"""At each noise on the edges, no cell may differ by more than this. Two screenshots have no noise."""
_MAX_STRETCH, _LEAST_CROP = 0.02, 0.985


class View:
    """A preview, which is decoded only as far as the comparisons need. A damaged one is black."""

    def __init__(self, sight: Sight) -> None:
        self.sight, self.aspect = sight, sight.width / sight.height

    @cached_property
    def thumbnail(self) -> Image.Image:
        return open_preview(self.sight.preview, "L", _THUMBNAIL_SIDE) or Image.new("L", (1, 1))

    @cached_property
    def sketch(self) -> Cells:
        return cells(self.thumbnail, (SKETCH_SIDE, SKETCH_SIDE))

    @cached_property
    def image(self) -> Image.Image | None:
        return open_preview(self.sight.preview)


def compare(one: View, other: View, *, may_be_cropped: bool) -> Relation | None:
    """Return what `one` is to `other`, or None if they are different pictures."""
    if one.sight.content_hash == other.sight.content_hash:
        return "copy"
    if are_of_one_burst(one.sight.taken, other.sight.taken):
        return None
    if any(_is_turned(one, other, turns) for turns in range(4)):
        return "copy"
    # A zoomed shot can lie within another from the same camera, but only a crop has a size of its own.
    if may_be_cropped and {one.sight.width, one.sight.height} != {other.sight.width, other.sight.height}:
        for whole, part in ((one, other), (other, one)):
            if (box := _box_of(whole, part)) is not None:
                is_all = (box[2:] - box[:2]).min() > _LEAST_CROP
                return "copy" if is_all else "part" if part is one else "whole"
    return None


def _is_turned(one: View, other: View, turns: int) -> bool:
    if abs(one.aspect / other.aspect ** (-1) ** turns - 1) > _MAX_STRETCH:
        return False
    if np.square(one.sketch - np.rot90(other.sketch, turns)).mean() > _MAX_SKETCH_ERROR**2:
        return False
    if one.image is None or other.image is None:
        return False
    return _agree(one.image, WHOLE, other.image.rotate(90 * turns, expand=True))


def _box_of(whole: View, part: View) -> Box | None:
    box = slide(whole.sketch, part.sketch, part.aspect / whole.aspect)
    box = refine(whole.thumbnail, part.thumbnail, box, _ROUGH_SIDES)
    if box is None or whole.image is None or part.image is None:
        return None
    if (box := refine(whole.image.getchannel("Y"), part.image.getchannel("Y"), box, _FINE_SIDES)) is None:
        return None
    across, down = box[2:] - box[:2]
    has_its_shape = abs(whole.aspect * across / down / part.aspect - 1) <= _MAX_STRETCH
    return box if has_its_shape and _agree(whole.image, box, part.image) else None


def _agree(whole: Image.Image, box: Box, part: Image.Image) -> bool:
    size = np.minimum(part.size, (box[2:] - box[:2]) * whole.size)

    def aligned(cell_pixels: int) -> tuple[Cells, Cells]:
        """The outermost cells are left out, because resampling reaches past the edge of a part."""
        columns, rows = np.maximum(size // cell_pixels, _MIN_CELLS).astype(int).tolist()
        return cells(whole, (columns, rows), box)[1:-1, 1:-1], cells(part, (columns, rows))[1:-1, 1:-1]

    first, second = aligned(2)
    error = abs(first[..., 0] - second[..., 0])
    edges = np.hypot(*np.gradient(first[..., 0]))
    edge_noise = (edges * error).sum() / max(edges.sum(), 1)
    return bool(
        np.sqrt(np.mean(error**2)) <= _MAX_RMS_ERROR
        and edge_noise <= _MAX_EDGE_NOISE
        and error.max() <= np.interp(edge_noise, _NOISES, _MAX_SPOTS)
        and abs((first - second).mean(axis=(0, 1))).max() <= _MAX_BIAS
        and abs(np.subtract(*aligned(4))[..., 1:]).max() <= _MAX_COLOUR_ERROR
    )
