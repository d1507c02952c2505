"""The workload is coco/test's captions, and its photos re-encoded as cameras and websites save them."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

CAMERA_SIZE = (4032, 3024)
DISTINCT_CAMERA_JPEGS = 8
DISTINCT_HEICS = 2
"""Encoding is slow, and no cache is on, so a few large files are sent repeatedly."""


class Workload:
    def __init__(self, data: Path) -> None:
        self._paths = sorted((data / "coco/test").iterdir())
        captions = json.loads((data / "coco/annotations/captions_test.json").read_text())["annotations"]
        self._captions = [entry["caption"].strip() for entry in captions[::5]]

    def queries(self, count: int) -> list[str]:
        return self._captions[:count]

    def web_jpegs(self, count: int) -> list[bytes]:
        """Return JPEGs of 640 px on the long side."""
        return [_web_jpeg(path) for path in self._paths[:count]]

    def camera_jpegs(self, count: int) -> list[bytes]:
        files = [_camera_jpeg(path) for path in self._paths[: min(count, DISTINCT_CAMERA_JPEGS)]]
        return [repeated(files, number) for number in range(count)]

    def camera_heics(self, count: int, thumbnail: bool) -> list[bytes]:
        """Phones embed a thumbnail of about 320 px; converters may leave it out."""
        files = [_camera_heic(path, thumbnail) for path in self._paths[: min(count, DISTINCT_HEICS)]]
        return [repeated(files, number) for number in range(count)]


def repeated(files: list[bytes], number: int) -> bytes:
    """Each copy ends in its own padding box, which decoders skip, so that no two share a hash."""
    return files[number % len(files)] + b"\0\0\0\x10free" + number.to_bytes(8)


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


@cache
def _web_jpeg(path: Path) -> bytes:
    image = Image.open(path).convert("RGB")
    scale = 640 / max(image.size)
    return _jpeg(image.resize((round(image.width * scale), round(image.height * scale))))


def _camera_picture(path: Path) -> Image.Image:
    """An enlargement is smooth and would decode too quickly, so grain is added to give it a real size."""
    pixels = np.asarray(Image.open(path).convert("RGB").resize(CAMERA_SIZE))
    grain = np.random.default_rng(0).integers(-7, 8, (*pixels.shape[:2], 1), np.int16)
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))


@cache
def _camera_jpeg(path: Path) -> bytes:
    return _jpeg(_camera_picture(path))


@cache
def _camera_heic(path: Path, thumbnail: bool) -> bytes:
    heif, file = pillow_heif.from_pillow(_camera_picture(path)), io.BytesIO()
    heif.info["thumbnails"] = [320] if thumbnail else []
    heif.save(file, quality=50, tile_size=512, enc_params={"preset": "ultrafast"})
    return file.getvalue()
