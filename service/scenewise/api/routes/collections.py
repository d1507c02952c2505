"""Routes that store, list, edit and delete photos."""

import asyncio
import json
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from scenewise.api.dependencies import CallersKey, IfMatch, Name, PhotoId, ReadyLibrary, Uploaded, room_for
from scenewise.api.errors import ErrorDetail, describe_error, release_traceback
from scenewise.api.parameters import StrictBody
from scenewise.api.uploads import BINARY, Upload, read_parts, request_body, split_batch
from scenewise.domain.checks import MAX_PAGE_SIZE, check_caption, check_id, parse_metadata
from scenewise.domain.dates import check_taken
from scenewise.domain.filters import FILTER_EXAMPLE, read_filter
from scenewise.domain.photos import AddedPhoto, Addition, Collection, Edit, Page, Photo
from scenewise.domain.queries import Order
from scenewise.errors import InvalidRequest
from scenewise.library.details import details_of_upload
from scenewise.pipeline.batching import Priority

router = APIRouter(prefix="/collections", tags=["collections"])
_FIELDS = {
    "id": {
        "type": "string",
        "description": "The default is the file's SHA-256.",
        "example": "2024/beach.jpg",
    },
    "metadata": {"type": "string", "description": "A JSON object.", "example": '{"album": "Lisbon"}'},
    "caption": {"type": "string", "description": "It takes the place of the model's caption."},
    "taken": {"type": "string", "description": "It replaces the file's date.", "example": "2024-07-14T09:30"},
    "sidecar": BINARY | {"description": "The photo's XMP sidecar, or its JSON from Google Takeout."},
}
_BATCH_FIELDS = {name: {"type": "array", "items": one} for name, one in {"image": BINARY, **_FIELDS}.items()}
_BULK = room_for(Priority.BULK)


class CollectionList(BaseModel):
    collections: list[Collection]


class FailedAdd(BaseModel):
    id: str | None
    error: ErrorDetail


class BatchReply(BaseModel):
    results: list[AddedPhoto | FailedAdd] = Field(description="They are in the order of the pictures.")


class PhotoChanges(StrictBody):
    """A field that is left out stays as it is."""

    caption: str | None = Field(None, description="Null restores the model's.", examples=["Rex at Cascais."])
    metadata: dict[str, Any] | None = Field(None, description="This replaces all the metadata.")
    id: str | None = Field(None, description="No other photo may have the new id.", examples=["rex.jpg"])

    def edit(self, expected: frozenset[str] | None) -> Edit:
        if self.caption is not None:
            check_caption(self.caption)
        if self.metadata is not None:
            compact = json.dumps(self.metadata, ensure_ascii=False, separators=(",", ":"))
            parse_metadata(compact.encode(errors="surrogatepass"))
        restores = self.caption is None and "caption" in self.model_fields_set
        new_id = None if self.id is None else check_id(self.id)
        return Edit(new_id, self.metadata, self.caption, restores, expected)


@router.get("")
async def list_collections(library: ReadyLibrary, key: CallersKey) -> CollectionList:
    return CollectionList(collections=[one for one in await library.collections() if key.covers(one.name)])


@router.delete("/{name}")
async def delete_collection(library: ReadyLibrary, name: Name) -> Collection:
    """Deletes the collection with all its photos."""
    return await library.delete_collection(name)


@router.post("/{name}/images", openapi_extra=request_body(**_FIELDS), dependencies=_BULK)
async def add_photo(library: ReadyLibrary, name: Name, upload: Uploaded) -> AddedPhoto:
    """Adds a photo, creating the collection if need be, and replies once it is on disk.

    It replaces any photo with the same id. That photo's metadata is kept unless new metadata is sent. Its
    edited caption is kept if this is the same picture, and is otherwise set aside.
    """
    return await library.add(name, await asyncio.to_thread(_addition, upload))


@router.post("/{name}/batch", openapi_extra=request_body(**_BATCH_FIELDS), dependencies=_BULK)
async def add_photos(library: ReadyLibrary, name: Name, request: Request) -> BatchReply:
    """Adds several photos, each of which succeeds or fails alone. The nth `id` names the nth `image`."""
    uploads = split_batch(await read_parts(request))
    checked = await asyncio.to_thread(list, map(_addition_or_error, uploads))
    added = iter(await library.add_each(name, [item for item in checked if isinstance(item, Addition)]))
    outcomes = [next(added) if isinstance(item, Addition) else item for item in checked]
    return BatchReply(results=list(map(_batch_result, uploads, outcomes)))


def _addition(upload: Upload) -> Addition:
    def text(name: str, check: Callable[[str], str]) -> str | None:
        return (
            check(upload.fields[name].decode(errors="surrogateescape")) if upload.fields.get(name) else None
        )

    sent_id, metadata, sidecar = map(upload.fields.get, ("id", "metadata", "sidecar"))
    photo_id = None if sent_id is None else check_id(sent_id.decode(errors="surrogateescape"))
    return Addition(
        upload.image,
        photo_id,
        parse_metadata(metadata) if metadata else None,
        details=details_of_upload(upload.image, [upload.file_name, photo_id or ""], sidecar),
        keep_details=not sidecar,
        taken=text("taken", check_taken),
        caption=text("caption", check_caption),
    )


def _addition_or_error(upload: Upload) -> Addition | InvalidRequest:
    try:
        return _addition(upload)
    except InvalidRequest as error:
        return error


def _batch_result(upload: Upload, outcome: AddedPhoto | Exception) -> AddedPhoto | FailedAdd:
    if isinstance(outcome, AddedPhoto):
        return outcome
    photo_id = upload.fields["id"].decode(errors="replace") if "id" in upload.fields else None
    release_traceback(outcome)
    return FailedAdd(id=photo_id, error=describe_error(outcome)[1])


@router.get("/{name}/images")
async def list_photos(
    library: ReadyLibrary,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
    cursor: Annotated[str | None, Query(description="The last page's `next_cursor`.")] = None,
    filter: Annotated[str | None, Query(description="A JSON object.", examples=[FILTER_EXAMPLE])] = None,
    order: Annotated[Order, Query(description="`confidence` puts the least confident first.")] = "newest",
) -> Page:
    return await library.page(name, order, limit, cursor, read_filter(filter))


@router.get("/{name}/images/{id:path}")
async def get_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId, response: Response) -> Photo:
    return _with_etag(await library.get(name, photo_id), response)


@router.patch("/{name}/images/{id:path}")
async def edit_photo(
    library: ReadyLibrary,
    name: Name,
    photo_id: PhotoId,
    changes: PhotoChanges,
    expected: IfMatch,
    response: Response,
) -> Photo:
    """Changes the caption, the metadata or the id. An edited caption survives re-adding and re-indexing."""
    return _with_etag(await library.edit(name, photo_id, changes.edit(expected)), response)


def _with_etag(photo: Photo, response: Response) -> Photo:
    response.headers["ETag"] = f'"{photo.version()}"'
    return photo


@router.delete("/{name}/images/{id:path}")
async def delete_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId, expected: IfMatch) -> Photo:
    """Deletes the photo with its vector and preview, and returns what it held. Its file stays out."""
    return await library.delete(name, photo_id, expected)
