"""Pillow reads most TIFFs. tifffile reads those whose samples Pillow has no mode for, such as float RGB."""

import io
from contextlib import suppress
from typing import IO, Any, cast

import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from scenewise_models.pictures.flattening import Levels
from scenewise_models.pictures.raw import open_raw
from scenewise_models.pictures.refusals import UnsupportedVariant

TIFF_SIGNATURE = rb"II[*+]\0|MM\0[*+]"
_Tag = ExifTags.Base
_GREY, _RGB, _MOSAIC = 1, 2, 32803
_WEBP = 50001


def _is_raw(data: bytes, tags: ImageFileDirectory_v2) -> bool:
    """Most raw files are TIFFs, of which Pillow would read only the thumbnail or the bare mosaic."""
    return (
        data[8:11] == b"CR\x02"
        or _Tag.DNGVersion in tags
        or tags.get(_Tag.PhotometricInterpretation) == _MOSAIC
        or (_Tag.SubIFDs in tags and (tags.get(_Tag.NewSubfileType) == 1 or _Tag.ImageWidth not in tags))
    )


def open_tiff(data: bytes) -> ImageFile.ImageFile:
    tags = _tags(data)
    if _is_raw(data, tags):
        return open_raw(data)
    if _Tag.ImageWidth not in tags and not data.startswith(b"MM\0+"):  # Only tifffile reads that header.
        raise EOFError("its list of tags is missing")
    if tags.get(_Tag.Compression) != _WEBP:  # Pillow accepts this, but its wheels lack the codec.
        with suppress(SyntaxError, ValueError):
            return TiffImageFile(io.BytesIO(data))
    return DeepTiffFile(io.BytesIO(data))


def _tags(data: bytes) -> ImageFileDirectory_v2:
    tags, file = ImageFileDirectory_v2(data[: 16 if data[2:3] == b"+" else 8]), io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags


class DeepTiffFile(ImageFile.ImageFile):
    """A grey or RGB TIFF with any type of sample. It is brought to 8 bits as it loads."""

    format = "DEEP TIFF"
    stored_bytes: int

    def _open(self) -> None:
        import tifffile

        self._page = page = tifffile.TiffFile(cast(IO[bytes], self.fp)).pages.first
        self._channels = {_GREY: 1, _RGB: 3}.get(page.photometric, 0)
        if not (
            self._channels
            and page.compression in tifffile.TIFF.DECOMPRESSORS
            and page.predictor in tifffile.TIFF.UNPREDICTORS
        ):
            compression = getattr(page.compression, "name", page.compression)
            raise UnsupportedVariant(
                f"a TIFF of {page.samplesperpixel} x {page.bitspersample} bits, compressed as {compression}"
            )
        self._size, self._mode = (page.imagewidth, page.imagelength), "RGB" if self._channels == 3 else "L"
        self.stored_bytes = max(page.nbytes, int(np.prod(page.chunks)) * page.bitspersample // 8)
        self.info["icc_profile"] = page.iccprofile
        self.getexif()[_Tag.Orientation] = int(page.tags.valueof(_Tag.Orientation, 1))

    def load(self) -> Any:
        if self._im is None:
            # The axes are the separate planes, the depth, the rows, the columns and the interleaved samples.
            stored = self._page.asarray(squeeze=False, maxworkers=1)[:, 0]
            values = np.moveaxis(stored, 0, 2).reshape(self.height, self.width, -1)[..., : self._channels]
            sample = values[:: 1 + self.height // 512, :: 1 + self.width // 512]
            narrow = Levels.of(sample).narrow(values.astype(np.float32))
            self.im = Image.fromarray(narrow if self._channels == 3 else narrow[..., 0]).im
        return Image.Image.load(self)
