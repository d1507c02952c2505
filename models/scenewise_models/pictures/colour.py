"""Pixels are converted to sRGB, by their ICC profile or from an HDR transfer curve."""

import io
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

# These are the code points of ITU-T H.273, which HEIF, AVIF, PNG and ICC profiles all use.
_PQ, _HLG = 16, 18
_BT2020, _DISPLAY_P3 = 9, 12
_TO_SRGB_PRIMARIES = {
    _BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    _DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_REFERENCE_WHITE = 203
"""ITU-R BT.2408 puts white paper at this many cd/m² in an HDR picture."""
_KNEE = 0.6
"""Light up to this share of the reference white is kept as it is. All that is brighter is compressed."""
_CICP_TAG = re.compile(rb"cicp\0\0\0\0(.)(.)", re.DOTALL)

Conversion = Callable[[Image.Image], Image.Image]


def srgb_conversion(info: Mapping[Any, Any], mode: str) -> Conversion:
    """Returns the conversion to RGB for a picture with this `info`, once it is flattened to `mode`."""
    profile = info["icc_profile"] if isinstance(info.get("icc_profile"), bytes) else b""
    codes = info.get("nclx_profile", {})
    primaries, curve = codes.get("color_primaries"), codes.get("transfer_characteristics")
    if curve not in (_PQ, _HLG) and (tag := _CICP_TAG.search(profile)):
        primaries, curve = map(ord, tag.groups())
    if curve in (_PQ, _HLG):
        return partial(_tone_map, primaries, curve)
    transform = _transform(profile, mode) if profile else None
    return transform.apply if transform else lambda image: image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Returns None where the profile is sRGB already, is broken, or does not describe this mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith(("sRGB IEC61966", "sRGB built-in")):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


def _tone_map(primaries: int, curve: int, image: Image.Image) -> Image.Image:
    pixels = np.array(image.convert("RGB"))
    matrix = np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)), np.float32)
    for band in np.array_split(pixels, 1 + pixels.size // 1_000_000):  # Floats for it all would be large.
        light = _pq_light(band) if curve == _PQ else _hlg_light(band)
        linear = np.maximum(light / _REFERENCE_WHITE @ matrix.T, 0)
        # The brightest channel sets the compression of all three, which keeps the hue.
        peak = np.maximum(linear.max(-1, keepdims=True), _KNEE)
        excess = (peak - _KNEE) / (1 - _KNEE)
        linear *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / peak
        encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        band[:] = np.rint(255 * encoded)
    return Image.fromarray(pixels)


def _pq_light(codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Returns cd/m², by the EOTF of SMPTE ST 2084."""
    root = np.linspace(0, 1, 256) ** (1 / 78.84375)
    light = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
    return light.astype(np.float32)[codes]


def _hlg_light(codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Returns cd/m² on a display of 1,000, by the EOTF of ITU-R BT.2100."""
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)[codes]
    luminance = scene @ np.array([0.2627, 0.678, 0.0593], np.float32)
    return 1000 * luminance[..., None] ** 0.2 * scene
