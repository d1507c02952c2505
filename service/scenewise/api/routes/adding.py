"""Routes that add photos, one at a time or in a batch."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from scenewise.api.dependencies import Name, ReadyServices, Services, Uploaded, room_for
from scenewise.api.errors import ErrorDetail, describe_error, release_traceback
from scenewise.api.uploads import BINARY, Upload, read_parts, request_body, split_batch
from scenewise.domain.checks import check_caption, check_id, parse_metadata
from scenewise.domain.dates import check_taken
from scenewise.domain.photos import AddedPhoto, Addition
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
    "only_new": {
        "type": "boolean",
        "description": "A file that any photo has is skipped, and an id that is taken gets a number.",
    },
}
_BATCH_FIELDS = {name: {"type": "array", "items": one} for name, one in {"image": BINARY, **_FIELDS}.items()}
_BULK = room_for(Priority.BULK)


class FailedAdd(BaseModel):
    id: str | None
    error: ErrorDetail


class BatchReply(BaseModel):
    results: list[AddedPhoto | FailedAdd] = Field(description="They are in the order of the pictures.")


@router.post("/{name}/images", openapi_extra=request_body(**_FIELDS), dependencies=_BULK)
async def add_photo(services: ReadyServices, name: Name, upload: Uploaded) -> AddedPhoto:
    """Adds a photo, creating the collection if need be, and replies once it is on disk.

    It replaces any photo with the same id. That photo's metadata is kept unless new metadata is sent. Its
    edited caption is kept if this is the same picture, and is otherwise set aside.
    """
    addition = await asyncio.to_thread(_addition, upload)
    await _index_copies(services, name, [addition])
    return await services.library.add(name, addition)


@router.post("/{name}/batch", openapi_extra=request_body(**_BATCH_FIELDS), dependencies=_BULK)
async def add_photos(services: ReadyServices, name: Name, request: Request) -> BatchReply:
    """Adds several photos, each of which succeeds or fails alone. The nth `id` names the nth `image`."""
    uploads = split_batch(await read_parts(request))
    checked = await asyncio.to_thread(list, map(_addition_or_error, uploads))
    additions = [item for item in checked if isinstance(item, Addition)]
    await _index_copies(services, name, additions)
    added = iter(await services.library.add_each(name, additions))
    outcomes = [next(added) if isinstance(item, Addition) else item for item in checked]
    return BatchReply(results=list(map(_batch_result, uploads, outcomes)))


async def _index_copies(services: Services, name: str, additions: list[Addition]) -> None:
    """The served folder may hold one of these files, and not have come to it yet."""
    folder = services.folder_of(name)
    for addition in additions:
        if folder and folder.is_busy and addition.only_new:
            await folder.sync.index_copy_of(addition.image)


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
        only_new=text("only_new", _check_flag) == "true",
    )


def _check_flag(text: str) -> str:
    if text.lower() not in ("true", "false"):
        raise InvalidRequest("only_new: it is true or false.", "only_new")
    return text.lower()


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
