"""A frame with transparency, a palette or deep samples is converted to plain 8-bit pixels."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MAX_FLATTENED_PIXELS = 26_000_000
"""A larger frame is converted band by band, and each band is reduced, so that it is never held twice."""
_BAND_PIXELS = 2_000_000
_WHITE, _DARK_GREY = 255, 80
_OUTLIERS = 0.001


def is_flat(image: Image.Image) -> bool:
    return image.mode in ("L", "RGB", "CMYK", "LAB") and not image.has_transparency_data


def flatten(image: Image.Image) -> Image.Image:
    """Converts to L, RGB, CMYK or LAB."""
    if is_flat(image):
        return image
    convert, factor = _conversion(image), math.ceil(math.sqrt(math.prod(image.size) / MAX_FLATTENED_PIXELS))
    if factor == 1:
        return convert(image)
    rows, reduced = factor * (1 + _BAND_PIXELS // (factor * image.width)), None
    for top in range(0, image.height, rows):
        band = convert(image.crop((0, top, image.width, min(top + rows, image.height)))).reduce(factor)
        reduced = reduced or Image.new(band.mode, (band.width, math.ceil(image.height / factor)))
        reduced.paste(band, (0, top // factor))
    return reduced or image


def _conversion(image: Image.Image) -> Callable[[Image.Image], Image.Image]:
    """Whatever depends on the whole picture is chosen here, from a sample, so that all its bands agree."""
    plain = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.mode.startswith(("I", "F")):
        return partial(_narrow, Levels.of(np.asarray(_sample(image, 512))))
    if image.has_transparency_data:
        return partial(_lay_on_ground, plain, _ground_for(_sample(image, 128).convert("RGBA")))
    return lambda part: part.convert(plain)


def _sample(image: Image.Image, side: int) -> Image.Image:
    return image.resize((min(side, image.width), min(side, image.height)), Image.Resampling.NEAREST)


class Levels(NamedTuple):
    """The values of deep samples that are shown as black and as white."""

    black: float
    white: float

    @staticmethod
    def of(sample: NDArray) -> "Levels":
        """Sensors put 10 or 12 bits in a 16-bit file, and floats have no fixed range, so the values decide.

        Hot pixels, a filter's overshoot, NaN and marks for missing data such as -9999 have no say.
        """
        values = sample.astype(np.float64).ravel()
        values = values[np.abs(values) < 1e30]
        rest = values[values > values.min(initial=0)]
        if len(rest) and values.min() < min(rest.min(), 0) - 2 * np.ptp(rest):
            values = rest
        low, high = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]) if len(values) else (0, 0)
        black = min(float(low), 0)
        peak, overshoot = float(high) - black, 1.25 if sample.dtype.kind == "f" else 1
        full = next((level for level in (1, 255, 1023, 4095, 65535) if peak <= level * overshoot), peak)
        return Levels(black, black + (peak if 0 < peak < full / 8 else full))

    def narrow(self, values: NDArray[np.float32]) -> NDArray[np.uint8]:
        """This overwrites `values`."""
        np.fmin(np.fmax(values, self.black, out=values), self.white, out=values)  # fmax makes NaN black.
        values -= self.black
        values *= 255 / (self.white - self.black)
        return values.round(out=values).astype(np.uint8)


def _narrow(levels: Levels, image: Image.Image) -> Image.Image:
    values = np.array(image, np.float32)
    values[values == image.info.get("transparency", np.nan)] = np.inf
    return Image.fromarray(levels.narrow(values))


def _ground_for(sample: Image.Image) -> int:
    """The ground is white, unless shapes would vanish on it, as those of a logo for dark pages do."""
    if sample.getchannel("A").getextrema() == (255, 255):
        return _WHITE
    red, green, blue, alpha = np.asarray(sample).transpose(2, 0, 1)
    light, clear = np.minimum(np.minimum(red, green), blue) >= 224, alpha < 16
    if np.ptp(alpha) >= 16 and (light | clear).all():
        return _DARK_GREY
    near = np.pad(clear, 1)
    outline = ~clear & (near[:-2, 1:-1] | near[2:, 1:-1] | near[1:-1, :-2] | near[1:-1, 2:])
    # A white page with rounded corners has a light outline too, but little of it is clear.
    return _DARK_GREY if clear.mean() > 0.1 and 3 * light[outline].sum() > outline.sum() else _WHITE


def _lay_on_ground(mode: str, shade: int, image: Image.Image) -> Image.Image:
    layer = image if image.mode == mode + "A" else image.convert(mode + "A")
    ground = Image.new(mode, image.size, (shade,) * len(mode))
    ground.paste(layer, mask=layer)
    return ground
