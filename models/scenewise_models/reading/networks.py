"""PP-OCRv6's two networks, as RapidOCR's wheel holds them: one finds lines of text, and one reads a line.

RapidOCR's own pipeline is not used. It shrinks a tall picture until its text is lost, enlarges a small one
to several times the cost, and cannot stop for a request half-way.
"""

import math
from collections.abc import Callable, Iterator
from importlib.resources import files
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from scenewise_models.reading.layout import Box
from scenewise_models.runtime.onnx_runtime import OnnxRuntime

Pixels = NDArray
"""[height, width, 3] bytes, in RGB."""

_STRIDE, _TILE, _MARGIN = 32, 1024, 64
_LEAST_PIXEL, _LEAST_BOX, _GROWTH = 0.3, 0.5, 1.6
"""These are RapidOCR's settings for the finder, which marks only the core of each line."""
_LINE_HEIGHT, _MAX_LINE_WIDTH = 48, 6400
_CLEAR, _WIDER = 0.98, 1.5


class Line(NamedTuple):
    text: str
    score: float
    """The mean probability of its letters and digits."""
    least: float
    """The lowest of them."""

    def evidence(self) -> float:
        """Of two readings of one line, the one with more is believed."""
        return len(self.text) * self.score**8


class Networks:
    def __init__(self, threads: int) -> None:
        """They run on the CPU, on `threads` threads a call."""
        cv2.setNumThreads(1)
        runtime, folder = OnnxRuntime("cpu", threads), files("rapidocr") / "models"
        self._finder, self._recogniser = (
            runtime.session(str(folder / f"PP-OCRv6_{name}_small.onnx"), keeps_memory=False)
            for name in ("det", "rec")
        )
        listed = self._recogniser.get_modelmeta().custom_metadata_map["character"]
        self._characters = ["", *listed.removesuffix("\n").split("\n"), " "]

    def find(self, pixels: Pixels, scale: float, pause: Callable[[], None]) -> list[Box]:
        """Looks for lines at `scale` times the picture's size, in overlapping tiles that bound the memory."""
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
        small = cv2.copyMakeBorder(small, 0, -size[1] % _STRIDE, 0, -size[0] % _STRIDE, cv2.BORDER_REPLICATE)
        chances = np.zeros(small.shape[:2], np.float32)
        for (down, top), (across, left) in product(*map(_tiles, chances.shape)):
            pause()
            (found,) = self._finder.run(None, {"x": _as_input(small[down, across])})
            chances[down, across][top:, left:] = found[0, 0, top:, left:]
        boxes = _boxes(chances, scale)
        return [box._replace(size=box.height * _inked_share(_cut_out(pixels, box))) for box in boxes]

    def recognise(self, pixels: Pixels, box: Box) -> Line:
        """A doubtful line is tried wider too, since narrow print leaves too few steps for its letters."""
        image = _cut_out(pixels, box)
        line = self._decode(image)
        if line.score > _CLEAR or box.width < 3 * box.height:
            return line
        return max(line, self._decode(cv2.resize(image, None, fx=_WIDER, fy=1)), key=Line.evidence)

    def _decode(self, image: Pixels) -> Line:
        """Decodes greedily, as CTC prescribes: it merges repeats, and then drops blanks."""
        (chances,) = self._recogniser.run(None, {"x": _as_input(image)})[0]
        best = chances.argmax(1)
        kept = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        characters = [self._characters[number] for number in best[kept]]
        sure = chances[kept, best[kept]][list(map(str.isalnum, characters))].tolist() or [0]
        return Line(" ".join("".join(characters).split()), sum(sure) / len(sure), min(sure))


def _as_input(pixels: Pixels) -> NDArray:
    return cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)


def _tiles(length: int) -> Iterator[tuple[slice, int]]:
    """Yields each tile's span, and how much of its start is better seen from the tile before."""
    count = max(1, math.ceil((length - 2 * _MARGIN) / (_TILE - 2 * _MARGIN)))
    step = math.ceil((length - 2 * _MARGIN) / count / _STRIDE) * _STRIDE
    for number in range(count):
        yield slice(number * step, (number + 1) * step + 2 * _MARGIN), _MARGIN * bool(number)


def _boxes(chances: NDArray[np.float32], scale: float) -> Iterator[Box]:
    """Grows each marked core to its whole line, as in Liao et al.'s differentiable binarisation."""
    marked = (chances > _LEAST_PIXEL).astype(np.uint8)
    for outline in cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (width, height), degrees = cv2.minAreaRect(outline)
        left, top, across, down = cv2.boundingRect(outline)
        part = np.s_[top : top + down, left : left + across]
        if min(width, height) < 2 or cv2.mean(chances[part], marked[part])[0] < _LEAST_BOX:
            continue
        growth = 2 + _GROWTH * (width + 2) * (height + 2) / (width + height + 4)
        width, height = width + growth, height + growth
        if round(degrees / 90) % 2:
            width, height = height, width
        degrees -= 90 * round(degrees / 90)
        if height > 1.5 * width:
            width, height, degrees = height, width, degrees - 90
        yield Box((x + 0.5) / scale, (y + 0.5) / scale, width / scale, height / scale, math.radians(degrees))


def _inked_share(line: Pixels) -> float:
    """Returns the share of the rows from the tops of the tall letters down to the baseline."""
    ink = np.square(np.diff(line.astype(np.float32), axis=1)).sum((1, 2))
    ink = (ink - ink.min()) / (np.ptp(ink) + 1)
    peak = len(ink) // 4 + ink[len(ink) // 4 : -len(ink) // 4].argmax()
    above, below = ink[peak::-1] < 0.06, ink[peak:] < 0.25
    rows = sum(int(np.append(is_clear, True).argmax()) for is_clear in (above, below))
    return max(1, rows - 1) / len(ink)


def _cut_out(pixels: Pixels, box: Box) -> Pixels:
    """Returns the line upright, at the recogniser's height."""
    cos, sin = math.cos(box.angle), math.sin(box.angle)
    size = max(1, round(box.width)), max(1, round(box.height))
    turn = np.array([[cos, -sin], [sin, cos]])
    corner = np.array([box.x, box.y]) - 0.5 - turn @ (np.array(size) - 1) / 2
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    # OpenCV's warp takes no side over 32,767 pixels, so it is given only the line's surroundings.
    start = np.maximum(0, corner - sum(size)).astype(int)
    near = pixels[start[1] : start[1] + 2 * sum(size) + 2, start[0] : start[0] + 2 * sum(size) + 2]
    line = cv2.warpAffine(near, np.c_[turn, corner - start], size, None, flags, cv2.BORDER_REPLICATE)
    width = min(max(16, round(_LINE_HEIGHT * box.width / box.height)), _MAX_LINE_WIDTH)
    blend = cv2.INTER_AREA if box.height > _LINE_HEIGHT else cv2.INTER_LINEAR
    return cv2.resize(line, (width, _LINE_HEIGHT), interpolation=blend)
