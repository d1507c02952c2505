"""A picture file becomes a photo that is ready for a store. Nothing here needs a database."""

import asyncio
import io

from scenewise.domain.photos import Addition, Description, NewPhoto, Photo, first_text_state
from scenewise.pipeline.inference import Inference
from scenewise_models.pictures.decoding import IMAGE_SIDE, Picture


async def analyse(inference: Inference, addition: Addition, content_hash: str) -> NewPhoto:
    picture, scene = await inference.analyse(addition.image, content_hash)
    photo = Photo(
        **vars(Description.of(scene)),
        id=addition.id or content_hash,
        content_hash=content_hash,
        width=picture.width,
        height=picture.height,
        caption_id=inference.engine.caption_id,
        metadata={},
        text_state=first_text_state(scene),
    )
    photo = addition.applied_to(photo, is_stored=False)
    needs_file = scene.shows_text and not addition.is_local and max(photo.width, photo.height) > IMAGE_SIDE
    unread_file = await inference.copy_to_read_later(addition.image, picture) if needs_file else None
    filed = photo.with_file(addition.file) if addition.file else photo
    preview = await asyncio.to_thread(make_preview, picture)
    return NewPhoto(filed, scene.vector, preview, addition.metadata is None, unread_file)


def make_preview(picture: Picture) -> bytes:
    preview, image = io.BytesIO(), picture.image
    if max(image.size) > IMAGE_SIDE:  # Some detectors have the picture decoded larger.
        (image := image.copy()).thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    image.save(preview, "JPEG", quality=85)
    return preview.getvalue()
