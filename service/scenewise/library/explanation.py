"""To explain a hit, each of its objects is cut from the preview and scored as a photo of its own."""

import io
from dataclasses import replace

from PIL import Image

from scenewise.library.local import LocalLibrary
from scenewise_models.results import DetectedObject

_MAX_REGIONS = 6
"""Scoring a region costs as much as indexing a photo."""
_MARGIN_PIXELS = 6


async def matching_regions(
    library: LocalLibrary, collection: str, photo_id: str, text: str
) -> list[DetectedObject]:
    photo, preview = await library.get(collection, photo_id), await library.preview(collection, photo_id)
    image, objects = Image.open(io.BytesIO(preview)), photo.objects[:_MAX_REGIONS]

    def crop(thing: DetectedObject) -> bytes:
        x1, y1, x2, y2 = (side * (image.width / photo.width) for side in thing.box)
        start = max(x1 - _MARGIN_PIXELS, 0), max(y1 - _MARGIN_PIXELS, 0)
        end = min(x2 + _MARGIN_PIXELS, image.width), min(y2 + _MARGIN_PIXELS, image.height)
        image.crop((*start, *end)).save(file := io.BytesIO(), "BMP")
        return file.getvalue()

    query, *regions = await library.inference.embed([text, *map(crop, objects)])
    scored = [
        replace(thing, score=float(query @ region)) for thing, region in zip(objects, regions, strict=True)
    ]
    return sorted(scored, key=lambda thing: -thing.score)
