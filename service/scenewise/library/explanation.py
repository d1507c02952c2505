"""To explain a hit, each of its objects is cut from the preview and scored as a photo of its own."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from scenewise.errors import NotFound
from scenewise.library.local import LocalLibrary
from scenewise_models.results import DetectedObject

_MAX_REGIONS = 6
"""Scoring a region costs as much as indexing a photo."""
_MARGIN_PIXELS = 6


async def matching_regions(
    library: LocalLibrary, collection: str, photo_id: str, text: str
) -> list[DetectedObject]:
    photo, preview = await library.get(collection, photo_id), await library.preview(collection, photo_id)
    try:
        image, objects = Image.open(io.BytesIO(preview)).convert("RGB"), photo.objects[:_MAX_REGIONS]
    except OSError as error:
        raise NotFound("The photo's preview is lost. Add its file again.", "id") from error

    def crop(thing: DetectedObject) -> bytes:
        corners = np.clip(np.reshape(thing.box, (2, 2)) * (image.width / photo.width), 0, image.size)
        start = np.maximum(corners.min(0) - _MARGIN_PIXELS, 0)
        end = np.minimum(corners.max(0) + _MARGIN_PIXELS, image.size)
        image.crop((*start, *end)).save(file := io.BytesIO(), "BMP")
        return file.getvalue()

    query, *regions = await library.inference.embed([text, *map(crop, objects)])
    scored = [
        replace(thing, score=float(query @ region)) for thing, region in zip(objects, regions, strict=True)
    ]
    return sorted(scored, key=lambda thing: -thing.score)
