"""One picture as it is being read. Its lines are found at a small size first, and each is read only once."""

import math
import re
from bisect import bisect
from collections.abc import Callable
from functools import cache, partial
from itertools import accumulate

import numpy as np

from scenewise_models.reading.layout import Box, reading_order
from scenewise_models.reading.main_words import main_words, prominent_words
from scenewise_models.reading.networks import Line, Networks, Pixels
from scenewise_models.results import Reading

_FIRST_SIDE, _GLANCE_SIDE = 640, 256
"""The short side at which lines are first sought, and the one that is enough for prominent words."""
_LEGIBLE_SIZE = 7
"""Where the finder sees capitals lower than this, it misses others and cuts some short."""
_THOROUGH_SCALE = 0.45
"""Below this scale, a screenshot's or a slide's small print may not show at all."""
_SURE, _PLAUSIBLE = 0.9, 0.75
_MAX_LENGTH = 15_000
"""Reading stops when the lines are this many times as long as they are high: about 40,000 characters."""
_A_WORD = re.compile(r"\w{3}|[\u3040-\u9fff]{2}")


def read_picture(
    networks: Networks, pixels: Pixels, whole: bool, is_scene: bool, pause: Callable[[], None]
) -> Reading:
    if not is_scene:
        page = Page(networks, pixels, pause)
        return Reading(page.text(_THOROUGH_SCALE) if whole else "", main_words(page.boxes, page.line))
    height, width, _ = pixels.shape
    boxes = networks.find(_top(pixels), min(1, _GLANCE_SIDE / min(width, height)), pause)
    words = prominent_words(boxes, cache(partial(networks.recognise, pixels)), width, height)
    return Reading(Page(networks, pixels, pause).text() if whole else "", words)


class Page:
    def __init__(self, networks: Networks, pixels: Pixels, pause: Callable[[], None]) -> None:
        self._networks, self._pause = networks, pause
        short, long = sorted(pixels.shape[:2])
        is_large = short > 1.25 * _FIRST_SIDE
        self._scale = _FIRST_SIDE / short if is_large else max(1, min(2, _FIRST_SIDE / long))
        self._start(pixels)
        if turns := self._quarter_turns():
            self._start(np.ascontiguousarray(np.rot90(pixels, turns)))

    def _start(self, pixels: Pixels) -> None:
        self._pixels, self._lines = pixels, dict[Box, Line]()
        top = _top(pixels)
        self.boxes = self._networks.find(top, self._scale, self._pause)
        """The lines that show at the first size. Of a tall picture, only the top is searched for them."""
        self._is_tall = len(top) < len(pixels)

    def line(self, box: Box) -> Line:
        if box not in self._lines:
            self._pause()
            line = self._networks.recognise(self._pixels, box)
            if box.is_vertical and line.score < 0.98:  # It may run up or down.
                line = max(line, self._turned_over(box), key=Line.evidence)
            self._lines[box] = line
        return self._lines[box]

    def text(self, least_scale: float = 0) -> str:
        """Doubles the size up to `least_scale`, and then for as long as some lines are too small."""
        scale, kept = self._scale, list[Box]()
        found = self._networks.find(self._pixels, scale, self._pause) if self._is_tall else self.boxes
        while scale < least_scale or (scale < 1 and self._may_hold_smaller(found, scale)):
            large = [box for box in found if box.size * scale > 2 * _LEGIBLE_SIZE]
            kept += [box for box in large if self.line(box).score > _SURE]  # The finder would break these up.
            scale = 2 * scale if scale < 0.45 else 1
            found = self._networks.find(self._pixels, scale, self._pause)
            found = [box for box in found if not any(known.covers(box) for known in kept)]
        found = sorted(found, key=lambda box: box.y)
        kept += found[: bisect(list(accumulate(2 + box.width / box.height for box in found)), _MAX_LENGTH)]
        kept = [box for box in kept if _is_text(self.line(box))]
        text = "\n".join(" ".join(self.line(box).text for box in row) for row in reading_order(kept))
        return text if any(_A_WORD.search(self.line(box).text) for box in kept) else ""

    def _may_hold_smaller(self, found: list[Box], scale: float) -> bool:
        if not found:
            return scale == self._scale
        return any(box.size * scale < _LEGIBLE_SIZE and box.width > 2 * box.height for box in found)

    def _quarter_turns(self) -> int:
        """Returns how often the picture must be turned anticlockwise for its text to stand upright."""
        lines = [box for box in self.boxes if box.width > 2 * box.height]
        upright, sideways = ([box for box in lines if box.is_vertical == way] for way in (False, True))
        is_sideways = sum(box.width for box in sideways) > 3 * sum(box.width for box in upright)
        lead = 0.0
        for box in sorted(sideways if is_sideways else upright, key=lambda box: -box.width)[:3]:
            line = self._networks.recognise(self._pixels, box) if is_sideways else self.line(box)
            if not is_sideways and line.score > 0.98 and len(line.text) > 3:
                return 0
            turned = self._turned_over(box)
            lead += turned.evidence() - line.evidence()
        if is_sideways:
            return 1 if lead > 0 else 3
        return 2 if lead > 3 else 0

    def _turned_over(self, box: Box) -> Line:
        return self._networks.recognise(self._pixels, box._replace(angle=box.angle + math.pi))


def _top(pixels: Pixels) -> Pixels:
    return pixels[: 3 * pixels.shape[1]]


def _is_text(line: Line) -> bool:
    """Icons, windows and leaves are read as a character or two."""
    count = sum(map(str.isalnum, line.text))
    if count > 3:
        return line.score > _PLAUSIBLE
    return line.score > _SURE and (count > 1 or line.text.isdigit())
