"""A camera's raw file is read by the JPEG that the camera put in it, and developed only if that is tiny."""

import io
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from scenewise_models.pictures.refusals import UnsupportedVariant

RAW_SIGNATURE = rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|II....HEAPCCDR|\0MRM|FOVb"
"""The other raw formats begin as a TIFF does."""
_SMALLEST_PREVIEW = 448
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
"""This gives the EXIF orientation for each of LibRaw's flips."""


def open_raw(data: bytes) -> ImageFile.ImageFile:
    """The picture's `info["full_size"]` is the size that it has on the sensor, before it is turned."""
    import rawpy

    try:
        raw = rawpy.imread(io.BytesIO(data))
    except rawpy.LibRawError as error:
        raise UnsupportedVariant("a camera raw file that LibRaw does not know, or one cut short") from error
    sizes = raw.sizes
    full_size = (sizes.crop_width or sizes.width, sizes.crop_height or sizes.height)
    orientation = _ORIENTATIONS[sizes.flip % 8]
    with suppress(rawpy.LibRawError, OSError, SyntaxError):
        if isinstance(jpeg := raw.extract_thumb().data, bytes):
            preview = JpegImageFile(io.BytesIO(jpeg))
            if max(preview.size) >= _SMALLEST_PREVIEW:
                is_turned = preview.height > preview.width and sizes.width > sizes.height
                preview.getexif()[ExifTags.Base.Orientation] = 1 if is_turned else orientation
                preview.info["full_size"] = _in_shape_of(preview.size, full_size)
                return preview
    developed = DevelopedRaw(raw)
    developed.getexif()[ExifTags.Base.Orientation] = orientation
    developed.info["full_size"] = _in_shape_of(developed.size, full_size)
    return developed


def _in_shape_of(shown: tuple[int, int], full: tuple[int, int]) -> tuple[int, int]:
    """A camera that is set to another aspect ratio crops its preview, and boxes must fit the preview."""
    scale = max(full) / max(shown)
    width, height = round(shown[0] * scale), round(shown[1] * scale)
    return full if abs(width - full[0]) + abs(height - full[1]) < max(full) / 100 else (width, height)


class DevelopedRaw(ImageFile.ImageFile):
    """The sensor's data at half size, which needs no interpolation."""

    format = "RAW"

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        super().__init__(io.BytesIO())

    def _open(self) -> None:
        sizes = self._raw.sizes
        self._size, self._mode = (max(1, sizes.width // 2), max(1, sizes.height // 2)), "RGB"

    def load(self) -> Any:
        if self._im is None:
            with self._raw as raw:
                pixels = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
            image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]).convert("RGB")
            self.im, self._size = image.im, image.size
        return Image.Image.load(self)
