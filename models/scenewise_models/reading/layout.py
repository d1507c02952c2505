"""Where lines of text lie, and how they form rows and blocks. Lengths are in the picture's pixels."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

_SAME_SIZE = 1.3
"""Lines in one font differ in size by up to this factor, since not all have tall letters."""
_MAX_SKEW = math.radians(20)


class Box(NamedTuple):
    """A line's rectangle, by its centre. `width` runs along the line, and `angle` turns it clockwise."""

    x: float
    y: float
    width: float
    height: float
    angle: float
    size: float = 0
    """The height of its capitals. `height` says little about small print, since it includes a margin."""

    @property
    def is_vertical(self) -> bool:
        return abs(self.angle) > math.pi / 4

    def offset(self, other: "Box") -> tuple[float, float]:
        """Returns how far the other's centre lies along this line, and how far below it."""
        cos, sin, x, y = math.cos(self.angle), math.sin(self.angle), other.x - self.x, other.y - self.y
        return x * cos + y * sin, y * cos - x * sin

    def covers(self, other: "Box") -> bool:
        along, below = self.offset(other)
        return abs(along) < self.width / 2 and abs(below) < self.height / 2

    def is_like(self, other: "Box") -> bool:
        small, large = sorted([self.size, other.size])
        return large < _SAME_SIZE * small and abs(self.angle - other.angle) < _MAX_SKEW

    def is_above(self, other: "Box", gap: float) -> bool:
        """Tells whether the other is under this line, aligned with it, and at most `gap` lines away."""
        along, below = self.offset(other)
        touching, overhang = (self.height + other.height) / 2, abs(self.width - other.width) / 2
        is_aligned = min(abs(along), abs(abs(along) - overhang)) < 1.5 * touching
        return is_aligned and 0.4 < below / touching < 1 + gap

    def is_before(self, other: "Box") -> bool:
        """Tells whether the other goes on with this line after a wide space."""
        along, below = self.offset(other)
        return abs(below) < self.height / 3 and 0 < along < (self.width + other.width) / 2 + self.height


def rows(boxes: Sequence[Box]) -> list[list[Box]]:
    """Returns the rows from the top, each from the left. A skewed page is straightened first."""
    skew = median([box.angle for box in boxes if not box.is_vertical and box.width > 3 * box.height] or [0])
    page, found = Box(0, 0, 0, 0, skew), list[list[Box]]()
    for box in sorted(boxes, key=lambda box: page.offset(box)[1]):
        first = found[-1][0] if found else None
        if first and page.offset(box)[1] - page.offset(first)[1] < min(first.height, box.height) / 2:
            found[-1].append(box)
        else:
            found.append([box])
    return [sorted(row, key=lambda box: page.offset(box)[0]) for row in found]


def blocks(boxes: Sequence[Box]) -> list[list[Box]]:
    """Groups the lines of each heading or paragraph, in reading order."""
    found: list[list[Box]] = []
    for box in (box for row in rows(boxes) for box in row):
        for block in reversed(found):
            if block[-1].is_like(box) and (
                block[-1].is_before(box) or any(last.is_above(box, 0.5) for last in block[-3:])
            ):
                block.append(box)
                break
        else:
            found.append([box])
    return found


def reading_order(boxes: Sequence[Box]) -> list[list[Box]]:
    """Returns the lines of the text. A table is read across its rows, and prose down its columns."""
    paragraphs = {
        block[0]: block
        for block in blocks(boxes)
        if len(block) > 2 and median(box.width / box.height for box in block) > 14
    }
    later = {box for block in paragraphs.values() for box in block[1:]}
    lines: list[list[Box]] = []
    for row in rows([box for box in boxes if box not in later]):
        if cells := [box for box in row if box not in paragraphs]:
            lines.append(cells)
        lines += (line for box in row if box in paragraphs for line in rows(paragraphs[box]))
    return lines
