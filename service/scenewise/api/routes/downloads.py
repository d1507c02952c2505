"""Routes whose reply is a file: a preview, an original, or a collection's alt text."""

import base64
import io
import json
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, StreamingResponse

from scenewise.api.dependencies import Name, PhotoId, ReadyLibrary, ReadyServices, Uploaded
from scenewise.api.uploads import request_body
from scenewise.domain.photos import Photo
from scenewise.errors import NotFound
from scenewise.library.folder.files import MEDIA_TYPES
from scenewise.library.interface import pages
from scenewise.spreadsheet import csv_header, csv_row

router = APIRouter(prefix="/collections", tags=["collections"])
page_router = APIRouter(prefix="/page", include_in_schema=False)
_COLUMNS = ("id", "caption", "confidence", "caption_edited")
_ALT_TEXT_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}


def _file_of(*media_types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {kind: {} for kind in media_types}}}}


@router.get("/{name}/previews/{id:path}", **_file_of("image/jpeg"))
async def get_preview(library: ReadyLibrary, name: Name, photo_id: PhotoId) -> Response:
    """Returns an upright JPEG of at most 448 px, with no EXIF."""
    return Response(await library.preview(name, photo_id), media_type="image/jpeg")


@router.get("/{name}/originals/{id:path}", **_file_of("image/*"))
async def get_original(services: ReadyServices, name: Name, photo_id: PhotoId) -> Response:
    """Returns the file, if it was indexed and still lies under the folder that it was started with."""
    if not (folder := services.folder) or name != folder.collection:
        raise NotFound("The original is not in a folder that this server was started with.", "id")
    return FileResponse(
        await folder.original(photo_id),
        headers={"X-Content-Type-Options": "nosniff"},
        media_type=MEDIA_TYPES["." + photo_id.rpartition(".")[2].lower()],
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
    picture = await library.inference.decode(upload.image)
    picture.image.save(file := io.BytesIO(), "JPEG", quality=90)
    uri = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"uri": uri, "width": picture.width, "height": picture.height}
