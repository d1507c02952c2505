"""Bytes to an upright sRGB picture: the one decoding path of serving, training and evaluation."""

import io
import re
import struct
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageFile, JpegImagePlugin, UnidentifiedImageError
from pillow_heif import HeifImageFile

from scenewise_models.backbone.sizes import INPUT_SIDE
from scenewise_models.errors import InputError

IMAGE_SIDE = 448
MAX_PIXELS = 260_000_000
MAX_DECODED_PIXELS = 130_000_000
"""For what cannot be decoded at a reduced size, which is nearly everything but JPEG."""

_ADVICE = "Send a JPEG, PNG, WebP, GIF, TIFF, BMP, PNM, HEIC or AVIF picture."
_JPEG = b"\xff\xd8\xff"
_HEIF = re.compile(rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)", re.DOTALL)
_TIFF = (b"II*\0", b"MM\0*")
_SIGNATURES = (
    (rb"%PDF", "a PDF document"),
    (rb"%!PS|\xc5\xd0\xd3\xc6", "a PostScript document"),
    (rb"\s*<(!doctype html|html|head|body)", "an HTML page, perhaps an error page saved as a picture"),
    (rb"\s*(<[?!].*)?<svg", "an SVG drawing"),
    (rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0", "a camera raw file"),
    (rb"....ftyp(avi[fs]|hei|hev|mif1|msf1)|RIFF....WEBP|\x89PNG|GIF8|II\*\0|MM\0\*", "a damaged picture"),
    (rb"....(ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI |\0\0\x01\xba", "a video"),
    (rb"\xff\x0a|....JXL ", "a JPEG XL picture"),
    (rb"8BPS", "a Photoshop document"),
    (rb"PK\x03\x04", "a ZIP archive"),
    (rb"[^\0-\x08\x0e-\x1f]+\Z", "text"),
)
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Picture:
    pixels: NDArray[np.uint8]
    """[224, 224, 3]: the upright picture, squashed as the backbone's processor does it."""
    image: Image.Image
    """Upright RGB with no metadata, at most `decode`'s `side` on the long side, never enlarged."""
    width: int
    """Of the upright original, as is `height`."""
    height: int
    taken: datetime | None = None
    """From EXIF, in the camera's local time."""


def decode(data: bytes, side: int = IMAGE_SIDE) -> Picture:
    """Raises InputError, naming the cause, where `data` is not a usable picture."""
    if not data:
        raise InputError(f"The file is empty. {_ADVICE}")
    try:
        return _decode(data, side)
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"The file is {_describe(data)}. {_ADVICE}") from error
    except Image.DecompressionBombError as error:
        raise _too_large(MAX_DECODED_PIXELS) from error
    except Exception as error:  # The decoders report bad data with many types.
        if data.startswith(_JPEG) and (picture := _decode_unterminated_jpeg(data, side)):
            return picture
        reason = " ".join(str(error).split())
        raise InputError(f"The picture is damaged or cut short ({reason}). Send the whole file.") from error


def _decode(data: bytes, side: int) -> Picture:
    source = open_picture(data)
    width, height = source.size
    if width * height > MAX_PIXELS:
        raise _too_large(MAX_PIXELS)
    # JPEG scales while it decodes. HEIC takes an embedded thumbnail that is large enough for the backbone.
    needed = _fit(source.size, side) if source.format == "JPEG" else (0, 0)
    drafted = source.draft(None, (max(needed[0], INPUT_SIDE), max(needed[1], INPUT_SIDE)))
    if source.width * source.height > MAX_DECODED_PIXELS:
        raise _too_large(MAX_DECODED_PIXELS)
    source.load()
    orientation, taken = _orientation(source), _date_taken(source)
    profile = source.info.get("icc_profile")
    frame = _most_detailed_frame(source)
    box = drafted[1] if drafted and source.format == "JPEG" else None

    def render(size: tuple[int, int]) -> Image.Image:
        # Colour and rotation come after the resize, where they are cheap.
        image = _to_srgb(frame.resize(size, Image.Resampling.BILINEAR, box, reducing_gap=3), profile)
        image.info = {}
        return image.transpose(_TRANSPOSES[orientation]) if orientation in _TRANSPOSES else image

    pixels = np.array(render((INPUT_SIDE, INPUT_SIDE)))
    image = render(_fit((width, height), min(side, max(frame.size))))
    if orientation >= 5:
        width, height = height, width
    return Picture(pixels, image, width, height, taken)


def open_picture(data: bytes) -> ImageFile.ImageFile:
    """Reads the header only."""
    # Naming the class avoids Pillow's process-wide plugin list and pixel limit, and reads an MPO as a JPEG.
    if data.startswith(_JPEG):
        return JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    if _HEIF.match(data) and b"avif" not in data[:48] and b"avis" not in data[:48]:
        if _is_cut_short(data):
            raise EOFError("the picture data ends early")
        return HeifImageFile(io.BytesIO(data))
    if data.startswith(_TIFF) and _is_raw(data):
        raise InputError(f"The file is a camera raw file. {_ADVICE}")
    return Image.open(io.BytesIO(data), formats=("PNG", "WEBP", "GIF", "TIFF", "BMP", "PPM", "AVIF"))


def _is_cut_short(heif: bytes) -> bool:
    """The decoder silently leaves missing tiles blank, so hold the data box against the file's length."""
    start = 0
    while start + 16 <= len(heif):
        size, kind, long_size = struct.unpack_from(">I4sQ", heif, start)
        size = long_size if size == 1 else size
        start += size
        if kind == b"mdat" or size < 8:
            break
    return start > len(heif)


def _is_raw(tiff: bytes) -> bool:
    """Most raw files are TIFFs, of which Pillow would read only the thumbnail or the bare mosaic."""
    tags, tag = Image.Exif(), ExifTags.Base
    tags.load(tiff)
    return (
        tiff[8:11] == b"CR\x02"
        or tag.DNGVersion in tags
        or tags.get(tag.PhotometricInterpretation) == 32803
        or (tag.SubIFDs in tags and tags.get(tag.NewSubfileType) == 1)
    )


def _decode_unterminated_jpeg(data: bytes, side: int) -> Picture | None:
    """Tries two fillers before a new end marker. They give one picture only if no data is missing."""
    scan = data.removesuffix(b"\xff")
    try:
        first, second = (_decode(scan + filler * 256 + b"\xff\xd9", side) for filler in (b"\x00", b"\xa5"))
    except Exception:
        return None
    return first if np.array_equal(first.pixels, second.pixels) else None


def _describe(data: bytes) -> str:
    head = data[:1024].removeprefix(b"\xef\xbb\xbf")
    kinds = (kind for pattern, kind in _SIGNATURES if re.match(pattern, head, re.DOTALL | re.IGNORECASE))
    return next(kinds, "not a picture in a known format")


def _too_large(limit: int) -> InputError:
    return InputError(f"The picture has more than {limit // 1_000_000} megapixels. Send a smaller copy.")


def _fit(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(1.0, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _orientation(loaded: Image.Image) -> int:
    """Returns the EXIF orientation. TIFF and HEIC are turned upright as they load, and report none."""
    try:
        orientation = loaded.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Broken EXIF does not spoil the pixels.
        return 1
    return int(orientation) if orientation in _TRANSPOSES else 1


def _date_taken(source: Image.Image) -> datetime | None:
    try:
        text = source.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S")
    except Exception:  # It is absent or broken, or all zeros from a clock that was never set.
        return None


def _most_detailed_frame(source: Image.Image) -> Image.Image:
    """Chooses among a few frames spread over an animation, since the first is often blank."""
    if source.format not in ("GIF", "PNG", "WEBP", "AVIF") or not getattr(source, "is_animated", False):
        return _flatten(source)

    def frame(index: int) -> Image.Image:
        source.seek(index)
        return _flatten(source.copy())

    # Reaching a frame means decoding all before it.
    reach = min(getattr(source, "n_frames", 1), 256, MAX_DECODED_PIXELS // (source.width * source.height))
    return max(map(frame, range(0, reach, -(-reach // 8))), key=lambda image: image.convert("L").entropy())


def _flatten(image: Image.Image) -> Image.Image:
    """Converts to L, RGB, CMYK or LAB, at 8 bits, with transparency laid on white."""
    if image.mode.startswith(("I", "F")):
        return _narrow(image)
    plain = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        layer = image if image.mode == plain + "A" else image.convert(plain + "A")
        ground = Image.new(plain, image.size, "white")
        ground.paste(layer, mask=layer)
        return ground
    return image if image.mode in ("L", "RGB", "CMYK", "LAB") else image.convert(plain)


def _narrow(image: Image.Image) -> Image.Image:
    """Scales deep grey to 8 bits. Sensors put 10 or 12 bits in a 16-bit file, so the values set white."""
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    clear = values == image.info.get("transparency", np.nan)
    values -= min(values.min(), 0)
    peak = float(values.max())
    white = next((level for level in (1, 255, 1023, 4095, 65535) if peak <= level), peak)
    values *= 255 / white
    values[clear] = 255
    return Image.fromarray(values.round(out=values).astype(np.uint8))


def _to_srgb(image: Image.Image, profile: object) -> Image.Image:
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    return transform.apply(image) if transform else image.convert("RGB")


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
