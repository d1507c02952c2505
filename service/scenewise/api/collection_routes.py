"""Routes that store, list, edit and delete photos."""

import json
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from scenewise.api import collection_schemas as schemas
from scenewise.api.dependencies import CallersKey, ReadyLibrary, Uploaded, room_for
from scenewise.api.errors import error_response
from scenewise.api.search_schemas import FILTER_EXAMPLE
from scenewise.api.uploads import BINARY, Upload, read_parts, request_body, split_batch, to_addition
from scenewise.batching import Priority
from scenewise.checks import check_id, check_name
from scenewise.errors import InvalidRequest
from scenewise.library import Added, Addition
from scenewise.storage.filters import read_filter
from scenewise.storage.records import Order

router = APIRouter(prefix="/collections", tags=["collections"])


async def _name(name: Annotated[str, Path(examples=["holiday"])]) -> str:
    return check_name(name)


async def _id(id: Annotated[str, Path(examples=["2024/lisbon/beach.jpg"])]) -> str:
    return check_id(id)


Name = Annotated[str, Depends(_name)]
PhotoId = Annotated[str, Depends(_id)]
_FIELDS = {
    "id": {
        "type": "string",
        "description": "Default: the SHA-256 of the file.",
        "example": "2024/lisbon/beach.jpg",
    },
    "metadata": {
        "type": "string",
        "description": "A JSON object. Default: what is stored under the id.",
        "example": '{"album": "Lisbon"}',
    },
}
_BATCH_FIELDS = {name: {"type": "array", "items": one} for name, one in {"image": BINARY, **_FIELDS}.items()}


@router.get("")
async def list_collections(library: ReadyLibrary, key: CallersKey) -> schemas.CollectionList:
    covered = [collection for collection in await library.collections() if key.covers(collection.name)]
    return schemas.CollectionList.model_validate({"collections": covered})


@router.delete("/{name}")
async def delete_collection(library: ReadyLibrary, name: Name) -> schemas.CollectionReply:
    """Deletes the collection with all its photos."""
    return schemas.CollectionReply.model_validate(await library.delete_collection(name))


@router.post("/{name}/images", openapi_extra=request_body(**_FIELDS), dependencies=room_for(Priority.BULK))
async def add_photo(library: ReadyLibrary, name: Name, upload: Uploaded) -> schemas.AddReply:
    """Creates the collection if need be; the same id replaces. The reply comes once the photo is on disk."""
    return schemas.AddReply.of(await library.add(name, to_addition(upload)))


@router.post(
    "/{name}/batch", openapi_extra=request_body(**_BATCH_FIELDS), dependencies=room_for(Priority.BULK)
)
async def add_photos(library: ReadyLibrary, name: Name, request: Request) -> schemas.BatchReply:
    """Adds several photos, each of which succeeds or fails alone. The nth `id` names the nth `image`."""
    uploads = split_batch(await read_parts(request))
    checked = [_addition_or_fault(upload) for upload in uploads]
    added = iter(await library.add_each(name, [item for item in checked if isinstance(item, Addition)]))
    outcomes = [next(added) if isinstance(item, Addition) else item for item in checked]
    return schemas.BatchReply(results=list(map(_batch_result, uploads, outcomes)))


def _addition_or_fault(upload: Upload) -> Addition | InvalidRequest:
    try:
        return to_addition(upload)
    except InvalidRequest as error:
        return error


def _batch_result(upload: Upload, outcome: Added | Exception) -> schemas.AddReply | schemas.FailedAdd:
    if isinstance(outcome, Added):
        return schemas.AddReply.of(outcome)
    photo_id = upload.fields["id"].decode(errors="replace") if "id" in upload.fields else None
    failure = schemas.FailedAdd(id=photo_id, **json.loads(bytes(error_response(outcome).body)))
    outcome.__traceback__ = outcome.__cause__ = outcome.__context__ = None  # Their frames hold the uploads.
    return failure


@router.get("/{name}/images")
async def list_photos(
    library: ReadyLibrary,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(description="The last page's `next_cursor`.")] = None,
    filter: Annotated[str | None, Query(description="JSON.", examples=[FILTER_EXAMPLE])] = None,
    order: Annotated[Order, Query(description="`confidence` puts the least confident first.")] = "newest",
) -> schemas.PhotoPage:
    return schemas.PhotoPage.model_validate(
        await library.page(name, order, limit, cursor, read_filter(filter))
    )


@router.get("/{name}/images/{id:path}")
async def get_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId) -> schemas.PhotoReply:
    return schemas.PhotoReply.model_validate(await library.get(name, photo_id))


@router.patch("/{name}/images/{id:path}")
async def edit_photo(
    library: ReadyLibrary, name: Name, photo_id: PhotoId, changes: schemas.PhotoChanges
) -> schemas.PhotoReply:
    """Changes the caption, the metadata or the id. An edited caption survives re-adding and re-indexing."""
    return schemas.PhotoReply.model_validate(await library.edit(name, photo_id, changes.edit()))


@router.delete("/{name}/images/{id:path}")
async def delete_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId) -> schemas.PhotoReply:
    """Deletes the photo with its vector and preview, and returns what it held."""
    return schemas.PhotoReply.model_validate(await library.delete(name, photo_id))


@router.get(
    "/{name}/previews/{id:path}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
async def get_preview(library: ReadyLibrary, name: Name, photo_id: PhotoId) -> Response:
    """An upright JPEG of at most 448 px, with no EXIF."""
    return Response(await library.preview(name, photo_id), media_type="image/jpeg")
