"""The trial's folder has many formats, awkward names, clutter, and a few files that are not pictures."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import ExifTags, Image

from benchmarks.workload import Workload, repeated

FOLDERS = ("Été 2024/São Paulo", "旅行/北京 秋天", "Camera Roll", "Björk's scans & more (old)")
NAMES = ("IMG_{:04}", "café crème {}", "照片 {}", "100% fun #{}")
SUFFIXES = (
    *[".jpg"] * 22,
    *[".JPG"] * 4,
    *[".avif"] * 3,
    *[".heic"] * 4,
    *[".png", ".webp"] * 2,
    *(".gif", ".tif", ".bmp"),
)
"""The .JPG and .heic files have 12 megapixels, and the others are 640 px on the long side."""
UNREADABLE = {"scan.jpg": b"%PDF-1.7", "404 页面.png": b"<!DOCTYPE html><html>", "empty.heic": b""}
CLUTTER = (".thumbnails/a.jpg", "@eaDir/a.jpg", "._IMG_0001.jpg", "clip.mov", "notes.txt")


def write_folder(folder: Path, data: Path, count: int) -> None:
    """Write a folder that holds `count` pictures."""
    workload = Workload(data)
    sources = sorted((data / "coco/test").iterdir()) + sorted((data / "coco/val").iterdir())
    large = {".JPG": workload.camera_jpegs(2), ".heic": workload.camera_heics(1, thumbnail=True)}

    def write(number: int) -> None:
        suffix, source = SUFFIXES[7 * number % len(SUFFIXES)], sources[number % len(sources)]
        name = NAMES[number // len(FOLDERS) % len(NAMES)].format(number) + suffix
        if suffix in large:
            content = repeated(large[suffix], number)
        else:
            content = source.read_bytes() if suffix == source.suffix else _encoded(source, suffix, number)
        _write(folder / FOLDERS[number % len(FOLDERS)] / name, content)

    with ThreadPoolExecutor() as writers:
        list(writers.map(write, range(count)))
    for name, content in (UNREADABLE | dict.fromkeys(CLUTTER, b"clutter")).items():
        _write(folder / name, content)


def _encoded(source: Path, suffix: str, number: int) -> bytes:
    image, exif, file = Image.open(source).convert("RGB"), Image.Exif(), io.BytesIO()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{2015 + number % 10}:07:14 09:30:00"}
    scale = 640 / max(image.size)
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    image.save(file, Image.registered_extensions()[suffix], exif=exif.tobytes())
    return file.getvalue()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
