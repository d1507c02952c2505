"""Routes whose reply is a file: a preview, an original, or a collection's alt text."""

import asyncio
import base64
import hashlib
import io
import json
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse, StreamingResponse

from scenewise.api.dependencies import IfNoneMatch, Name, PhotoId, ReadyLibrary, ReadyServices, Uploaded
from scenewise.api.uploads import request_body
from scenewise.domain.photos import Photo
from scenewise.library.folder.files import MEDIA_TYPES, suffix_of
from scenewise.library.folder.originals import original_path
from scenewise.library.interface import pages
from scenewise.spreadsheet import csv_header, csv_row

router = APIRouter(prefix="/collections", tags=["collections"])
page_router = APIRouter(prefix="/page", include_in_schema=False)
_COLUMNS = ("id", "caption", "confidence", "caption_edited")
_ALT_TEXT_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_SHORTEST_HASH = 12
# No proxy may keep a picture, and a browser may show what it keeps only to the key that fetched it.
_PRIVATE = {"Cache-Control": "private, no-cache", "Vary": "Authorization, Cookie"}
_LASTING = {"Cache-Control": "private, max-age=31536000, immutable"}
# An original opens in the page's origin, and can hold anything. Browsers lay out a picture by inline styles.
_INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


def _file_of(*media_types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {kind: {} for kind in media_types}}}}


@router.get("/{name}/previews/{id:path}", **_file_of("image/jpeg"))
async def get_preview(
    library: ReadyLibrary,
    name: Name,
    photo_id: PhotoId,
    held: IfNoneMatch,
    v: Annotated[
        str, Query(description="With the photo's `content_hash`, the reply may be kept for good.")
    ] = "",
) -> Response:
    """Returns an upright JPEG of at most 448 px, with no EXIF."""
    content_hash, jpeg = await library.hashed_preview(name, photo_id)
    is_lasting = len(v) >= _SHORTEST_HASH and content_hash.startswith(v) and bool(jpeg)
    tag = hashlib.sha256(jpeg).hexdigest()[:32]
    headers = _PRIVATE | {"ETag": f'"{tag}"'} | (_LASTING if is_lasting else {})
    if held & {tag, "*"}:
        return Response(status_code=304, headers=headers)
    return Response(jpeg, headers=headers, media_type="image/jpeg")


@router.get("/{name}/originals/{id:path}", **_file_of("image/*"))
async def get_original(services: ReadyServices, name: Name, photo_id: PhotoId) -> Response:
    """Returns the file, if it was indexed and still lies under the folder that it was started with."""
    photo, folder = await services.library.get(name, photo_id), services.folder_of(name)
    return FileResponse(
        await asyncio.to_thread(original_path, photo, folder.sync.tree if folder else None),
        headers=_PRIVATE | _INERT,
        media_type=MEDIA_TYPES[suffix_of(photo_id)],
        filename=photo_id.rpartition("/")[2],
        content_disposition_type="inline",
    )


@router.get("/{name}/alt-text", **_file_of(*_ALT_TEXT_TYPES.values()))
async def export_alt_text(
    library: ReadyLibrary, name: Name, format: Literal["csv", "jsonl"] = "csv"
) -> Response:
    """Returns every photo's caption, in order of id."""
    await library.page(name, "id", 1, None)  # An error can still be reported here, before the reply begins.

    async def chunks() -> AsyncIterator[str]:
        yield csv_header(_COLUMNS) if format == "csv" else ""
        async for page in pages(library, name):
            yield "".join(map(_csv_line if format == "csv" else _json_line, page.images))

    return StreamingResponse(chunks(), media_type=_ALT_TEXT_TYPES[format])


def _csv_line(photo: Photo) -> str:
    return csv_row([photo.id, photo.caption, f"{photo.confidence:.2f}", json.dumps(photo.caption_edited)])


def _json_line(photo: Photo) -> str:
    fields = {name: getattr(photo, name) for name in (*_COLUMNS, "metadata")}
    return json.dumps(fields, ensure_ascii=False) + "\n"


@page_router.post("/rendition", openapi_extra=request_body())
async def rendition(library: ReadyLibrary, upload: Uploaded) -> dict[str, str | int]:
    """Return a small JPEG of a picture that a browser cannot show, such as a HEIC, and its original size."""
    picture = await library.inference.decode(upload.image, library.inference.engine.picture_side)
    picture.image.save(file := io.BytesIO(), "JPEG", quality=90)
    uri = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"uri": uri, "width": picture.width, "height": picture.height}
